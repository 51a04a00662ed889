// The sizes and offsets that the ABI gives, under attributes and `#pragma pack`.
#include <assert.h>
#include <stddef.h>
#include <string.h>
#define LAYOUT(T, size, align) _Static_assert(sizeof(T) == size && _Alignof(T) == align, #T)
#define PACKED __attribute__((packed))

struct straddle { char a; int b : 30; int c : 3; }; LAYOUT(struct straddle, 12, 4);
struct unnamed { char a; int : 4; };
struct zero { char a; long : 0; char b; };
#ifdef __aarch64__
LAYOUT(struct unnamed, 4, 4); LAYOUT(struct zero, 16, 8);
#else
LAYOUT(struct unnamed, 2, 1); LAYOUT(struct zero, 9, 1);
#endif
struct flexible { char a; long rest[]; }; LAYOUT(struct flexible, 8, 8);
struct empty {}; LAYOUT(struct empty, 0, 1);
union bits { long a : 9; char b; }; LAYOUT(union bits, 8, 8);
struct PACKED tight { char a; long b; short c __attribute__((aligned(2))); }; LAYOUT(struct tight, 12, 2);
struct one { char a; int b PACKED; _Alignas(8) char c; }; LAYOUT(struct one, 16, 8);
struct PACKED spread { unsigned a : 3; long b : 63; unsigned __int128 c : 127; _Bool d : 1; }; LAYOUT(struct spread, 25, 1);
enum PACKED tiny { TINY = 200 }; LAYOUT(enum tiny, 1, 1);
typedef long Loose __attribute__((aligned(1)));
struct loose { char a; Loose b; }; LAYOUT(struct loose, 9, 1);
typedef unsigned Byte __attribute__((mode(QI))); LAYOUT(Byte, 1, 1);
#pragma pack(push, outer, 2)
struct two { char a; long b; int c : 17, d : 17; }; LAYOUT(struct two, 16, 2);
#pragma pack(push, 1)
struct none { char a; int b __attribute__((aligned(8))); }; LAYOUT(struct none, 5, 1);
#pragma pack(pop, outer)
struct again { char a; long b; }; LAYOUT(struct again, 16, 8);
struct nested { int a; union { struct { char b, c; }; int d[4]; }; };
_Static_assert(offsetof(struct nested, c) == 5 && offsetof(struct nested, d[2]) == 12, "");
_Static_assert((size_t)&((struct nested *)0)->d[1] == 8, "");

static struct spread fixed = {5, -2, (unsigned __int128)1 << 126 | 9, 1};

int main(void) {
    struct spread s;
    memset(&s, 0, sizeof s);
    s.d = 2, s.c = (unsigned __int128)3 << 126 | 9, s.b = -2, s.a = 13;
    assert(!memcmp(&s, &fixed, sizeof s));
    assert(s.a == 5 && s.b == -2 && s.c >> 126 == 1 && (int)s.c == 9 && s.d == 1);
    assert((s.a += 4) == 1 && s.a - 2 < 0 && s.b-- == -2 && s.b == -3 && s.d == 1);
    volatile int index = 3;
    assert(offsetof(struct nested, d[index]) == 16);
    return 0;
}
