// Under type-based alias analysis, unions, bytes and `may_alias` still see every store.
// flags: -fstrict-aliasing
#include <assert.h>
#define NOINLINE __attribute__((noinline))

typedef union { float real; struct { short halves[2]; }; } Pun;
typedef short __attribute__((may_alias)) Loose;
typedef void *LoosePointer __attribute__((may_alias));
typedef enum __attribute__((may_alias)) { ZERO } LooseEnumeration;
typedef int Lanes __attribute__((vector_size(16)));

NOINLINE float through_union(Pun *a, Pun *b, int i) { a->real = 0; b->halves[i] = 0x3f80; return a->real; }
NOINLINE int through_bytes(int *a, char *b) { *a = 0; *b = 1; return *a; }
NOINLINE int through_loose(int *a, Loose *b) { *a = 0; *b = 2; return *a; }
NOINLINE long through_pointer(long *a, LoosePointer *b) { *a = 1; *b = 0; return *a; }
NOINLINE long through_enumeration(long *a, LooseEnumeration *b) { *a = 1; *b = ZERO; return *a; }
NOINLINE int through_sign(int *a, unsigned *b) { *a = 0; *b = 3; return *a; }
NOINLINE int through_lanes(int *a, Lanes *b) { *a = 0; *b += 4; return *a; }

int main(void) {
    Pun pun;
    Lanes lanes = {0};
    int *x = (int *)&lanes;
    assert(through_union(&pun, &pun, 1) == 1 && through_bytes(x, (char *)x) == 1 && through_loose(x, (Loose *)x) == 2);
    assert(through_sign(x, (unsigned *)x) == 3 && through_lanes(x, &lanes) == 4);
    long word;
    _Static_assert(__builtin_types_compatible_p(LoosePointer, void *), "");
    assert(!through_pointer(&word, (LoosePointer *)&word) && !through_enumeration(&word, (LooseEnumeration *)&word));
    return 0;
}
// passes: none
// function: through_bytes
// check: store class
// check: store %1
// check: load class
