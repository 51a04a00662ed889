// Instructions beyond the common ones, and operands that only some registers can be.
// target: x86_64
#include <assert.h>

typedef short Shorts __attribute__((vector_size(16)));

static long shifted(long value, long count) {
    __asm__("movq %1, %%rcx; shlq %%cl, %0" : "+r"(value) : "r"(count) : "rcx");
    return value;
}

static int second_byte(int value) {
    int byte;
    __asm__("movzbl %h1, %0" : "=r"(byte) : "r"(value));
    return byte;
}

int main(void) {
    Shorts a = {1, -2, 3, 30000, 5, 6, 7, 8}, b = {8, 7, 6, 30000, 4, 3, 2, 1};
    __asm__("paddsw %1, %0" : "+x"(a) : "Yz"(b));
    assert(a[1] == 5 && a[3] == 32767);
    double half, one = 1;
    __asm__("cvtsi2sdq %1, %0; cmpltsd %2, %0; andpd %2, %0" : "=&x"(half) : "r"(-3L), "x"(one));
    assert(half == 1 && shifted(3, 4) == 48 && second_byte(0x1234) == 0x12);
}
