// A conservative collector must find an object until the empty statement that names it.
// skip: interpreter, because it has no stack to scan
#include <stdint.h>

#define DISGUISE 0x5555555555555555
static volatile uintptr_t disguised = 0x123456789abc ^ DISGUISE;
static uintptr_t *top;

__attribute__((noinline)) static int scan(void) {
    int found = 0;
    for (volatile uintptr_t *word = __builtin_frame_address(0); word < top; word++)
        found |= (*word ^ DISGUISE) == disguised;
    return found;
}

__attribute__((noinline)) static int collect(void) {
#ifdef __x86_64__
    __asm__ volatile("nop" ::: "rbx", "r12", "r13", "r14", "r15");
#else
    __asm__ volatile("nop" ::: "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27");
#endif
    volatile int found = scan();
    return found;
}

__attribute__((noinline)) static int holds(void) {
    uintptr_t object = disguised ^ DISGUISE;
    int found = collect();
    __asm__ volatile("" : : "r"(object));
    return found;
}

int main(void) {
    top = __builtin_frame_address(0);
    volatile int found = holds();
    return !found;
}
