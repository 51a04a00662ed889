// Slots that are seen through several types, in parts and by copies keep their bytes when they become values.
#include <assert.h>
#include <stdint.h>
#include <string.h>

typedef struct { union { int32_t integer; double real; void *pointer; } as; int64_t tag; } Tagged;
typedef struct { float x, y, z; } Point;
typedef struct { char tag; _Bool flag; short count; } Small;
typedef int32_t Words __attribute__((vector_size(16)));

__attribute__((noinline)) Tagged next(Tagged value) {
    Tagged copy = value;
    if (copy.tag == 0) copy.as.integer++;
    else if (copy.tag == 1) copy.as.real *= 2;
    else copy.as.pointer = (char *)copy.as.pointer + 1;
    return copy;
}

__attribute__((noinline)) Point turn(Point point, int times) {
    while (times--) point = (Point){point.y, point.z, point.x};
    return point;
}

__attribute__((noinline)) Small flip(Small small) {
    small.flag = !small.flag, small.count += small.tag;
    return small;
}

__attribute__((noinline)) uint64_t straddle(uint64_t bits) {
    unsigned char bytes[12];
    uint32_t middle;
    memset(bytes, 0xaa, sizeof bytes);
    memcpy(bytes + 1, &bits, 8);
    memmove(bytes + 3, bytes + 2, 7);
    memcpy(&middle, bytes + 7, 4);
    return (uint64_t)middle << 8 | bytes[3];
}

__attribute__((noinline)) int32_t lanes(Words words) {
    union { Words all; int32_t word[4]; int16_t half[8]; } view = {words};
    view.half[3] = 1;
    return view.word[1] + view.word[3];
}

__attribute__((noinline)) int indirect(int x) {
    int *pointer = &x, **outer = &pointer;
    **outer += 2;
    return x;
}

int main(void) {
    char text[2];
    assert(next((Tagged){{.integer = -1}, 0}).as.integer == 0);
    assert(next((Tagged){{.real = 1.5}, 1}).as.real == 3);
    assert(next((Tagged){{.pointer = text}, 2}).as.pointer == text + 1);
    Point point = turn((Point){1, 2, 3}, 2);
    assert(point.x == 3 && point.y == 1 && point.z == 2);
    Small small = flip((Small){5, 0, 7});
    assert(small.tag == 5 && small.flag && small.count == 12);
    assert(straddle(0x0807060504030201) == 0xaa08070602);
    assert(lanes((Words){1, 2, 3, 4}) == 65536 + 6);
    assert(indirect(1) == 3);
    return 0;
}

// passes: O2
// function: next
// forbid: slot
// function: turn
// forbid: slot
// function: straddle
// forbid: slot
// function: lanes
// forbid: slot
// function: indirect
// forbid: slot
