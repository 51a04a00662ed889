// An operand that names a register is that register, also in a statement without instructions.
// skip: interpreter, because it has no registers
// target: x86_64
#include <assert.h>
#define NOINLINE __attribute__((noinline))

NOINLINE long same_letter(long x) { long r; __asm__("" : "=a"(r) : "a"(x)); return r; }
NOINLINE long only_a_comment(long x) { long r; __asm__ volatile("# marker" : "=D"(r) : "D"(x)); return r; }
NOINLINE long same_register(long x) {
    register long in __asm__("r10") = x, out __asm__("r10");
    __asm__ volatile("" : "=r"(out) : "r"(in));
    return out;
}
NOINLINE long under_a_cast(long x) {
    register long in __asm__("r10") = x;
    long r;
    __asm__("mov %%r10, %0" : "=r"(r) : "r"((unsigned long)in));
    return r;
}
NOINLINE char *stack_as_output(void) { register char *sp __asm__("rsp"); __asm__ volatile("" : "=r"(sp)); return sp; }
NOINLINE char *stack_as_variable(void) { register char *sp __asm__("%rsp"); return sp; }
NOINLINE char *stack_as_input(void) {
    register char *sp __asm__("rsp");
    char *copy;
    __asm__("mov %2, %0" : "=r"(copy), "+r"(sp) : "r"(sp));
    return copy;
}
NOINLINE char *frame(void) { register char *fp __asm__("rbp"); __asm__ volatile("" : "=r"(fp)); return fp; }
void saves(void) { __asm__ volatile("" ::: "rbx"); }

int main(void) {
    char here, *places[] = {stack_as_output(), stack_as_variable(), stack_as_input(), frame()};
    assert(same_letter(41) == 41 && only_a_comment(42) == 42 && same_register(43) == 43 && under_a_cast(44) == 44);
    for (int i = 0; i < 4; i++) assert((unsigned long)&here - (unsigned long)places[i] < 4096);
}
// assembly: O2
// function: saves
// check: push %rbx
