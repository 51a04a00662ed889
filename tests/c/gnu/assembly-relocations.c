// skip: interpreter, because only an object holds assembly outside functions
// skip: jit, because only an object holds assembly outside functions
// The ways in which assembly reaches symbols: directly, through the GOT, and by the thread pointer.
#include <assert.h>
#include <stdlib.h>

_Thread_local int own = 3;
long near = 40;
extern long shared_zeros[4];
long sum(void);

__asm__(".comm shared_zeros, 32, 8\n.lcomm private_zeros, 8\n.globl sum\n.type sum, %function\nsum:\n"
#ifdef __x86_64__
        "mov own@gottpoff(%rip), %rax; mov %fs:(%rax), %edi; add %fs:own@tpoff, %edi\n"
        "mov near@GOTPCREL(%rip), %rax; add (%rax), %rdi; add private_zeros(%rip), %rdi\n"
        "movq $500, shared_zeros+8(%rip); add $length, %rdi; add 2f(%rip), %rdi; neg %rdi; js elsewhere\n"
        "ud2\n2: .quad 1000\n.section .text.other, \"ax\"\nelsewhere: jmp labs@PLT\n"
#else
        "mrs x2, tpidr_el0; adrp x0, :gottprel:own; ldr x0, [x0, #:gottprel_lo12:own]; ldr w0, [x2, x0]\n"
        "add x2, x2, #:tprel_hi12:own, lsl #12; add x2, x2, #:tprel_lo12_nc:own; ldr w1, [x2]; add x0, x0, x1\n"
        "adrp x1, :got:near; ldr x1, [x1, :got_lo12:near]; ldr x1, [x1]; add x0, x0, x1\n"
        "adrp x1, private_zeros; ldrb w1, [x1, :lo12:private_zeros]; add x0, x0, x1\n"
        "adrp x1, shared_zeros; add x1, x1, :lo12:shared_zeros; ldr x2, =500; str x2, [x1, 8]\n"
        "ldr x1, 2f; add x0, x0, x1; neg x0, x0; cbnz x0, elsewhere\n"
        "udf 0\n.balign 8\n2: .quad 1000 + length\n.section .text.other, \"ax\"\nelsewhere: b labs\n"
#endif
        ".section .rodata\ntext: .ascii \"four\"\nlength = . - text\n.text");

int main(void) { assert(sum() == 1050 && shared_zeros[1] == 500); }
