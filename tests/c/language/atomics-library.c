// An atomic object that no register holds goes through libatomic.
// flags: -latomic
#include <assert.h>
#include <stdatomic.h>

typedef struct { long a, b, c; } Triple;
static _Atomic Triple triple;
static _Atomic long double real = 1;
static _Atomic __int128 wide;

int main(void) {
    Triple expected = {0};
    assert(atomic_compare_exchange_strong(&triple, &expected, ((Triple){1, 2, 3})) && atomic_load(&triple).c == 3);
    assert((real *= 2.5) == 2.5 && real-- == 2.5 && real == 1.5 && --wide == -1 && atomic_exchange(&wide, 2) == -1);
    return 0;
}
