// Under type-based alias analysis a store may still give allocated memory a new type, so stores keep their order.
// flags: -fstrict-aliasing
#include <assert.h>
#include <stdlib.h>
#define NOINLINE __attribute__((noinline))

NOINLINE void repeated(int *p, float *q) { *p = 3; *q = 1; *p = 3; }
NOINLINE void put_back(int *p, float *q) { int old = *p; *q = 1; *p = old; }
NOINLINE void in_a_loop(int *p, float *q, int n) { for (int i = 0; i < n; i++) { *p = i; q[i & 1] = 2; } }
NOINLINE void among_neighbours(int *p, float *q, int *restrict from) {
    p[0] = from[0] + 1; *q = 4; p[1] = from[1] + 1; p[2] = from[2] + 1; p[3] = from[3] + 1;
}
NOINLINE void one_ahead(int *p, float *q, int n) { for (int i = 0; i < n; i++) { p[i] = i; q[i] = 5; } }
NOINLINE int read_then_reused(float *q, int *p, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) { q[i] = 6; sum += p[i]; }
    return sum;
}

int main(void) {
    void *volatile memory = malloc(65 * sizeof(int));
    volatile int count = 64;
    int *integers = memory, from[4] = {0};
    float *floats = memory;
    repeated(memory, memory);
    put_back(memory, memory);
    assert(*(int *)memory == 3);
    in_a_loop(memory, memory, count - 1);
    assert(*(float *)memory == 2);
    among_neighbours(memory, memory, from);
    assert(*(float *)memory == 4);
    one_ahead(integers, floats + 1, count);
    for (int i = 0; i < 64; i++) assert(((int *)memory)[i] == i);
    assert(read_then_reused(floats, integers + 1, count - 1) == 63 * 32);
    free(memory);
}
