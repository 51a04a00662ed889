// What a function promises of its pointers holds in its loops after inlining, and only for one call.
#include <assert.h>

static inline void scale(int *restrict to, const int *restrict factor, int count) {
    for (int i = 0; i < count; i++) to[i] = to[i] * *factor + (i > to[i] / 3 ? i / *factor : 1);
}

__attribute__((noinline)) void once(int *to, const int *factor, int count) { scale(to, factor, count); }

// Each round's target is the next one's factor.
__attribute__((noinline)) void in_turn(int *cells, long *steps, const int *factor, int rounds) {
    for (int round = 0; round < rounds; round++) {
        scale(cells + steps[round], factor, 2 - round % 2);
        cells[0] += 1;
    }
}

int main(void) {
    int cells[4] = {2, 3, 4, 5};
    once(cells + 1, cells, 2);
    assert(cells[1] == 7 && cells[2] == 9);
    in_turn(cells, (long[]){1, 3}, cells, 2);
    assert(cells[0] == 4 && cells[1] == 15 && cells[2] == 19 && cells[3] == 16);
    return 0;
}

// passes: slots,inline,simplify-cfg,simplify,dce,effects,rotate,hoist
// function: once
// check: restrict
// check: load
// check: jump
// check: load
// check: store
