// `asm goto`: outputs hold on every way out, cleanups run, and copies of a statement stay apart.
#include <assert.h>

#ifdef __x86_64__
#define SUBTRACT "sub %2, %0; jb %l[borrowed]; jz %l4"
#define JUMP "jmp "
#else
#define SUBTRACT "subs %0, %0, %2; b.lo %l[borrowed]; b.eq %l4"
#define JUMP "b "
#endif

static inline long difference(unsigned long a, unsigned long b) {
    unsigned long r;
    __asm__ goto(SUBTRACT : "=r"(r) : "0"(a), "r"(b) : "cc" : borrowed, equal);
    return r;
borrowed:
    return r * 10;
equal:
    return r + 1000;
}

static int cleaned;
static void clean(int *value) { cleaned += *value; }

static int leaves_scope(void) {
    int n = 1;
    {
        __attribute__((cleanup(clean))) int guarded = 7;
        // An operand that is read and written counts twice.
        __asm__ goto(JUMP "%l2" : "+r"(n) : : : out);
        n = 2;
    }
    n = 3;
out:
    return n;
}

static int loops(int count) {
    int rounds = 0;
again:
    if (++rounds < count) __asm__ volatile goto(JUMP "%l0" : : : : again);
    __asm__ goto("" : : : : again);
    return rounds;
}

int main(void) {
    long sum = 0;
    for (unsigned long a = 0; a < 6; a++) sum += difference(a, 3) + difference(3, a);
    assert(sum == -60 + 1000 + 3 + 6 + 1000 - 30);
    assert(leaves_scope() == 1 && cleaned == 7 && loops(5) == 5);
}
