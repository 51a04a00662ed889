// skip: interpreter, because only an object can hold an ifunc
// skip: jit, because only an object can hold an ifunc
/* The name means what the loader was told: in calls, in pointers, in data, and through an alias. */
#include <stdlib.h>

static int twice(int x) { return 2 * x; }
static void *choose(void) { return twice; }

int exported(int) __attribute__((ifunc("choose")));
static int own(int) __attribute__((ifunc("choose")));
int second(int) __attribute__((alias("exported")));
int (*volatile table[])(int) = {exported, own};

int main(void) {
    int (*volatile pointer)(int) = own;
    if (exported(1) != 2 || own(2) != 4 || second(3) != 6 || table[0](4) != 8 || table[1](5) != 10 || pointer(6) != 12) abort();
    if (table[0] != exported || table[1] != own) abort();
}
