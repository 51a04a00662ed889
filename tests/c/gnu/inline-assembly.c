// The constraints and instructions that portable projects use.
// target: x86_64
#include <assert.h>
#include <cpuid.h>
#include <stdint.h>
#include <string.h>

static long system_call(long number, long a, long b, long c, long d) {
    register long fourth __asm__("r10") = d;
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "0"(number), "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return result;
}

static void arithmetic(uint64_t seven) {
    uint64_t low, high, swapped = seven;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "%0"(seven << 61), "rm"(seven) : "cc");
    assert(low == 1ull << 61 && high == 6);
    __asm__("bswap %0" : "+r"(swapped));
    assert(swapped == 7ull << 56);
    __asm__("add{q %[amount], %[low]| %[low], %[amount]}\n\tadcq $0, %[high]" : [low] "+&r"(low), [high] "+r"(high) : [amount] "g"(-1));
    assert(low == (1ull << 61) - 1 && high == 7);
    uint16_t half = 0x1234;
    __asm__("xchgb %b0, %h0" : "+Q"(half));
    assert(half == 0x3412);
    unsigned rotated;
    __asm__("mov %k1, %0; rol %2, %0; shl %b3, %0; lea %c4(%q0), %0" : "=&r"(rotated) : "r"(seven), "I"(31), "c"(1), "i"(3 * 4));
    assert(rotated == 18);
    int count;
    __asm__("xor %0, %0\n1: inc %0 # one more\n shr %1\n jnz 1b\n.p2align 5" : "=&r"(count), "+r"(seven));
    assert(count == 3 && seven == 0);
}

static void atomics(void) {
    int counter = 40, amount = 2, expected = 42;
    _Bool swapped;
    __asm__ volatile("lock; xaddl %0, %1" : "+r"(amount), "+m"(counter) : : "memory");
    __asm__ volatile("lock cmpxchg %3, %1" : "=@ccz"(swapped), "+m"(counter), "+a"(expected) : "r"(7) : "memory");
    __asm__ volatile("mfence; pause" ::: "memory");
    assert(amount == 40 && swapped && counter == 7);
}

static void other_classes(double two) {
    double root;
    long bits;
    long double extended = two;
    unsigned __int128 wide = 5;
    __asm__("sqrtsd %1, %0" : "=x"(root) : "x"(two * 8));
    __asm__("mov %1, %0" : "=r"(bits) : "r"(two));
    __asm__("" : "+g"(extended), "+r"(wide));
    assert(root == 4 && bits == 0x4000000000000000 && extended == 2 && wide == 5);
}

// Every register that can be is an operand or a clobber, while other values are live, in a frame that moves.
static long crowded(long n) {
    _Alignas(64) volatile char line[n];
    long a = n, b = n + 1, c = n + 2, d = n + 3, e = n + 4, f = n + 5, kept = n * 100;
    line[0] = 1;
    __asm__("mov %1, %%rbx; add %%rbx, %0; add %2, %0; add %3, %0; add %4, %0; add %5, %0; xor %%r12d, %%r12d"
            : "+r"(a) : "r"(b), "r"(c), "r"(d), "r"(e), "r"(f) : "rbx", "r12", "r13", "rax", "rcx", "xmm0");
    return a + kept + line[0];
}

int main(void) {
    volatile int seven = 7;
    unsigned leaves, vendor[3], low, high;
    char copy[6], *to = copy;
    const char *from = "hello";
    size_t size = sizeof copy;
    arithmetic(seven);
    atomics();
    other_classes(seven - 5);
    assert(crowded(seven) == 758);
    assert(__get_cpuid(0, &leaves, &vendor[0], &vendor[2], &vendor[1]) && leaves > 0 && vendor[0] != 0);
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    assert(low != 0 || high != 0);
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    assert(!strcmp(copy, "hello") && size == 0 && to == copy + 6);
    // rt_sigprocmask takes only a set of 8 bytes.
    assert(system_call(14, 0, 0, 0, 8) == 0 && system_call(14, 0, 0, 0, 7) == -22);
}
