// skip: interpreter, because its symbols are not those of the code that runs a statement
// Statements that name the module's symbols, which C itself may not mention.
#include <assert.h>

static long counter = 40;
static const long table[2] = {5, 6};
static long seven(void) { return 7; }

int main(void) {
    long a, b, c;
#ifdef __x86_64__
    __asm__ volatile("addq $2, counter(%%rip); mov counter(%%rip), %0" : "=r"(a));
    __asm__("mov %c1(%%rip), %0" : "=r"(b) : "i"(&table[1]));
    __asm__ volatile("sub $128, %%rsp; call seven; add $128, %%rsp"
                     : "=a"(c) : : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
#else
    __asm__ volatile("adrp x9, counter; ldr %0, [x9, :lo12:counter]; add %0, %0, 2; str %0, [x9, #:lo12:counter]" : "=r"(a) : : "x9");
    __asm__("adrp %0, %1; ldr %0, [%0, :lo12:%1]" : "=r"(b) : "S"(&table[1]));
    __asm__ volatile("bl seven; mov %0, x0" : "=r"(c) : : "x0", "x1", "x8", "x9", "x30", "memory");
#endif
    assert(a == 42 && counter == 42 && b == 6 && c == 7);
}
