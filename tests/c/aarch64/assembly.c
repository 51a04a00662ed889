// Inline assembly as portable projects write it.
// target: aarch64
// flags: -march=armv8.1-a
#include <assert.h>
#include <stdint.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))

NOINLINE unsigned __int128 add_wide(uint64_t low, uint64_t high, uint64_t more) {
    __asm__("adds %0, %0, %2\n\tadc %1, %x1, %x3" : "+&r"(low), "+r"(high) : "r"(more), "rZ"(0L) : "cc");
    return (unsigned __int128)high << 64 | low;
}

NOINLINE int fetch_add(int *place, int more) {
    int old, sum, failed;
    __asm__ volatile("1: ldaxr %w[old], %[place]\n add %w[sum], %w[old], %w[more]\n"
                     "stlxr %w[failed], %w[sum], %[place]\n cbnz %w[failed], 1b"
                     : [old] "=&r"(old), [sum] "=&r"(sum), [failed] "=&r"(failed), [place] "+Q"(*place)
                     : [more] "Ir"(more)
                     : "memory");
    return old;
}

NOINLINE long swap_pair(long *place, long low, long high) {
    register long x0 __asm__("x0") = place[0], x1 __asm__("x1") = place[1];
    register long x2 __asm__("x2") = low, x3 __asm__("r3") = high;
    __asm__ volatile(".arch_extension lse\n caspal %0, %1, %3, %4, %2"
                     : "+r"(x0), "+r"(x1), "+Q"(*(__int128 *)place)
                     : "r"(x2), "r"(x3));
    return x0 + x1;
}

NOINLINE long process(void) {
    register long number __asm__("x8") = 172, result __asm__("x0");
    __asm__ volatile("svc #0" : "=r"(result) : "r"(number) : "memory");
    return result;
}

// What is above an output's own bits means nothing.
NOINLINE uint64_t narrow(void) {
    uint32_t word;
    uint8_t byte;
    __asm__("mov %0, #-1; mov %1, #-1" : "=r"(word), "=r"(byte));
    return (uint64_t)word + byte;
}

NOINLINE long clobber(long x) {
    __asm__ volatile("mov x19, #0; mov x30, #0; mov x16, #0; fmov d8, xzr" ::: "x19", "lr", "x16", "v8");
    return x + 1;
}

// The flags of a comparison do not outlive a statement.
NOINLINE long between(long a, long b) {
    long first = a < b ? a : b;
    __asm__ volatile("cmp xzr, xzr" : "+r"(first) : : "cc");
    return first + (a < b ? 100 : a * 3);
}

static int table[4] = {1, 2, 3, 4};
static int seven(void) { return 7; }

NOINLINE int through_symbols(void) {
    int *address;
    __asm__("adrp %0, %1\n add %0, %0, :lo12:%1" : "=r"(address) : "S"(&table[2]));
    register int result __asm__("w0");
    __asm__ volatile("bl %1" : "=r"(result) : "S"(seven) : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "lr", "cc", "memory");
    return *address * result;
}

int main(void) {
    assert(add_wide(-1, 5, 2) == ((unsigned __int128)6 << 64 | 1));
    int counter = 40;
    assert(fetch_add(&counter, 2) == 40 && counter == 42);
    _Alignas(16) long pair[2] = {1, 2};
    assert(swap_pair(pair, 30, 40) == 3 && pair[0] == 30 && pair[1] == 40);
    assert(process() == getpid());
    assert(narrow() == 0xffffffffULL + 255);
    assert(between(1, 2) == 101 && through_symbols() == 21);
    volatile long seed = 3;
    long kept = seed * 5;
    double half = seed / 2.0;
    assert(clobber(kept) == 16 && clobber(kept) + half == 17.5);

    double root;
    float single = 9;
    uint64_t bits, thread;
    __asm__("fsqrt %d0, %d1" : "=w"(root) : "x"(6.25));
    __asm__("fsqrt %s0, %s0" : "+w"(single));
    __asm__("fmov %0, %d1" : "=r"(bits) : "w"(1.0));
    assert(root == 2.5 && single == 3 && bits == 0x3ffULL << 52);
    long double quad = 1.25L, copy;
    __asm__("ldr %q0, %1" : "=w"(copy) : "m"(quad));
    __asm__("" : "+w"(copy));
    assert(copy == 1.25L);

    unsigned word;
    __asm__("mov %w0, %1; add %w0, %w0, %2; sub %w0, %w0, %n3; eor %w0, %w0, %4"
            : "=r"(word) : "M"(0x10000), "I"(4095), "J"(-15), "K"(0x0f000000));
    __asm__("mov %0, %1; orr %0, %0, %2; lsr %0, %0, #%c3" : "=r"(bits) : "N"(1L << 48), "L"(0xffL << 32), "n"(32));
    assert(word == 0x0f010ff0 && bits == 0x100ff);
    int is_lower;
    __asm__("cmp %1, %2" : "=@cclo"(is_lower) : "r"(kept), "rI"(16L));
    assert(is_lower == 1);
    __asm__("crc32cb %w0, %w0, %w1" : "=r"(word) : "r"(1), "0"(0));
    assert(word == 0xf26b8303);
    __asm__ volatile("yield; isb; dmb ish; prfm pldl1keep, %a1; mrs %0, tpidr_el0" : "=r"(thread) : "p"(table));
    assert(thread != 0);
}
