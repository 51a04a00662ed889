// `scalar_storage_order`, in static and automatic objects.
#include <string.h>
struct little { short s; };
struct __attribute__((scalar_storage_order("big-endian"), packed)) header {
    unsigned version : 4, length : 9;
    int offset : 19;
    short words[2];
    float ratio;
    struct little inner;
    _Complex short z;
};
#define VALUES(n) {4, 0x123, -2, {n, 0x0304}, 1.0f, {0x0506}, 7 + 8i}
static const char bytes[] = "\x49\x1f\xff\xfe\1\2\3\4\x3f\x80\0\0\6\5\0\7\0\10";
static const struct header fixed = VALUES(0x0102);

int main(void) {
    volatile int first = 0x0102;
    struct header h = VALUES(first);
    if (sizeof h != 18 || memcmp(&fixed, bytes, 18) || memcmp(&h, bytes, 18)) return 1;
    if (fixed.length != 0x123 || fixed.offset != -2 || h.words[first & 1] != first || h.ratio != 1 || __imag__ h.z != 8) return 2;
    h.length += 0x101, h.words[1]++, h.ratio = -h.ratio;
    return memcmp(&h, "\x41\x27\xff\xfe\1\2\3\5\xbf", 9) != 0;
}
