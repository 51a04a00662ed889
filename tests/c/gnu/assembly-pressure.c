// Operands that allow memory go there when the clobbers leave too few registers.
// skip: interpreter, because it has inline assembly
// target: x86_64

static long spread(long *first, long step) {
    long a, b, c, d, e, f, g = 7;
    __asm__("movq (%7), %%rax; addq %8, %%rax; movq %%rax, %0; movq $1, %1; movq $2, %2; movq $3, %3\n"
            "movq $4, %4; movq $5, %5; addq $6, %6"
            : "=&g"(a), "=&g"(b), "=&g"(c), "=&g"(d), "=&g"(e), "=&g"(f), "+g"(g)
            : "S"(first), "rm"(step * 2)
            : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rbx");
    return a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * g)))));
}

int main(void) {
    long first = 3;
    return spread(&first, 2) != 13543217;
}
