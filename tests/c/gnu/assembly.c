// The operands of `asm` statements: named, tied, in memory and in a given register.
// target: x86_64
#include <assert.h>

int main(void) {
    unsigned x = 0x11223344, sum;
    __asm__("bswap %0" : "+r"(x));
    __asm__("addl %[right], %k[out]" : [out] "=r"(sum) : "[out]"(x), [right] "r"(1) : "cc");
    struct { int counter; } object = {5};
    __asm__ volatile("lock; incl %0" : "+m"(object.counter) : : "memory");
    register long fixed __asm__("r10") = 7;
    long copy;
    __asm__("movq %%r10, %0" : "=&r"(copy) : "r"(fixed));
    char bytes[2] = {1, 2};
    __asm__("movb $9, %0" : "+m"(bytes));
    __asm__("");
    assert(x == 0x44332211 && sum == x + 1 && object.counter == 6 && copy == 7 && bytes[0] == 9);
    return 0;
}
