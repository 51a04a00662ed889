// Many loops under one guard thread into a ladder of joins, where SSA repair searches by liveness instead.
#include <assert.h>

#define LOOP for (unsigned i = 0; i < count; i++) sum += next(i) * __COUNTER__;
#define FIVE(text) text text text text text
#define SIX_LOOPS() LOOP LOOP LOOP LOOP LOOP LOOP

__attribute__((noinline)) unsigned next(volatile unsigned i) { return i + 1; }

__attribute__((noinline)) unsigned row(unsigned count) {
    unsigned sum = 1;
    FIVE(FIVE(SIX_LOOPS()))
    return sum;
}

int main(void) {
    assert(row(0) == 1 && row(3) == 1 + 25 * 6 * (0 + 1 + 2 + 3 + 4 + 5));
    return 0;
}
