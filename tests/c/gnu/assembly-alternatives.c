// Constraints whose first alternative allows memory but no register, as benchmarks write them.
// target: x86_64
#include <assert.h>

int main(void) {
    long value = 3, step = 4;
    __asm__ volatile("" : "+m,r"(value) : : "memory");
    __asm__ volatile("" : : "r,m"(value) : "memory");
    __asm__("incq %0" : "+m,r"(value));
    __asm__("addq %1, %0" : "+r"(value) : "im"(step));
    assert(value == 8);
}
