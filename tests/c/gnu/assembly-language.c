// target: x86_64
// What GNU as reads besides instructions, and the rarer operands. All of it works in the JIT.
#include <assert.h>

#define NOINLINE __attribute__((noinline))
struct pair { int a, b; };

NOINLINE static unsigned tripled(unsigned a) { __asm__("lea (%0,%0,2), %0" : "+r"(a) : : "0", "1"); return a; }
NOINLINE static int member(struct pair *p) { int r; __asm__("mov %c2(%1), %0" : "=r"(r) : "r"(p), "i"(&((struct pair *)0)->b), "m"(*p)); return r; }
NOINLINE static int tied_or_not(int x) { int r; __asm__("lea 1(%q1), %0" : "=r"(r) : "0r"(x)); return r; }
NOINLINE static int second_alternative(int x, int y) { __asm__("add %1, %0" : "+r,r"(x) : "i,r"(y)); return x; }
NOINLINE static void stepped(short *p) { __asm__("inc%z0 %0" : "+m"(*p)); }
NOINLINE static unsigned __int128 product(unsigned long a, unsigned long b) {
    unsigned __int128 r;
    __asm__("mulq %2" : "=A"(r) : "a"(a), "r"(b));
    return r;
}

NOINLINE static long summed(const long *p) {
    long sum = 0;
    __asm__(".macro take offset, scale=8\n add \\offset*\\scale(%1), %0\n.endm\n"
            ".set i, 0\n.rept 4\n.if i != 2\n take i\n.else\n take scale=4, offset=4\n.endif\n.set i, i+1\n.endr\n"
            ".irp n, 100, 1000\n add $\\n, %0\n.endr\n.purgem take"
            : "+r"(sum) : "r"(p), "m"(*(const long(*)[4])p));
    return sum;
}

NOINLINE static int through_table(long index) {
    int r;
    __asm__("lea 3f(%%rip), %%rax; movslq (%%rax,%1,4), %%rcx; add %%rcx, %%rax; jmp *%%rax\n"
            ".balign 4\n3: .long 1f-3b, 2f-.+4\n1: mov $(3b-0f)*0+10, %0; jmp 0f\n2: mov $0f-2b, %0\n0:"
            : "=d"(r) : "S"(index) : "rax", "rcx");
    return r;
}

NOINLINE static int counted(long count) {
    int r = 0;
    __asm__("jrcxz done%=; again%=: add $'a', %0; jmp .+2; loop again%=; done%=:" : "+r"(r), "+c"(count));
    return r;
}

int main(void) {
    short small[2] = {-1, 5};
    stepped(small);
    assert(small[0] == 0 && small[1] == 5);
    assert(tripled(0x60000000) == 0x20000000 && member(&(struct pair){1, 2}) == 2 && tied_or_not(4) == 5);
    assert(second_alternative(3, 4) == 7 && product(1UL << 63, 6) == (unsigned __int128)3 << 64);
    assert(summed((long[]){1, 2, 4, 8}) == 1115 && through_table(0) == 10 && through_table(1) == 5);
    assert(counted(0) == 0 && counted(3) == 3 * 'a');
}
