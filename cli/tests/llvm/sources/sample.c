/* The source of tests/llvm/bitcode, which also seeds the fuzzer. For N of 14 and 22:
   clang-N --target=x86_64-linux-gnu -O1 -g -fexceptions -fdebug-compilation-dir=. -c -emit-llvm sample.c -o sample-N.bc */
int printf(const char *, ...);

typedef float four __attribute__((vector_size(16)));
enum colour { RED = -1, BLUE = 7 };
struct record { enum colour colour : 4; long double wide; const char *name; double numbers[2]; };

struct record table[] = {{RED, 1.5L, "first", {0.25, -8}}, {BLUE, -3, "second" + 3, {0}}};
_Thread_local __int128 large = (__int128)-5 << 70;
_Atomic int counter;
extern int same __attribute__((alias("counter")));

static void count(int *step) { counter += *step; }

__attribute__((noinline)) int describe(struct record record, four lanes, int way) {
    static void *labels[] = {&&plain, &&scaled};
    __attribute__((cleanup(count))) int step = record.colour;
    goto *labels[way];
scaled:
    lanes = __builtin_shufflevector(lanes, lanes * 0.5f, 7, 6, 1, 0);
plain:
    switch (step) {
    case RED: return printf("%s %Lg %g\n", record.name, record.wide, lanes[0] + record.numbers[1]);
    case BLUE: return printf("%s %g %d\n", record.name, lanes[0], (int)(large >> 69));
    default: return 0;
    }
}

int main(void) {
    int expected = 6;
    for (int index = 0; index < 2; index++) describe(table[index], (four){1, 2, 3, 4}, index);
    __asm__ volatile("" : "+r"(expected));
    return !__c11_atomic_compare_exchange_strong(&counter, &expected, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);
}
