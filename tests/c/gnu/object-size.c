// `__builtin_object_size` is a constant where the expression names its object, and else what the optimiser finds.
// flags: -O2
#include <assert.h>
#include <stdlib.h>
#define SIZE __builtin_object_size

struct Record { char name[6]; short number; char rest[8]; } record, *pointer = &record;
extern char elsewhere[];
char table[4][10];
_Static_assert(SIZE(record.name + 1, 0) == 15 && SIZE(record.name + 1, 1) == 5 && SIZE(&record.number, 3) == 2, "");
_Static_assert(SIZE(pointer->name, 1) == 6 && SIZE(pointer->rest, 1) == -1 && SIZE(pointer->name, 2) == 0, "");
_Static_assert(SIZE(&table[1][2], 0) == 28 && SIZE(table[3] + 11, 0) == 0 && SIZE(elsewhere, 0) == -1, "");

static inline __attribute__((always_inline)) size_t room(const void *p) { return SIZE(p, 0); }
size_t of_local(void) { char local[20], *p = local + 3; return room(p + 1); }
size_t of_either(int which) { char small[4], large[9], *p = which ? small : large; return room(p + 2); }
size_t of_allocation(void) { return room(calloc(3, 11)); }
size_t at_any_index(int index) { return room(table[0] + index); }
size_t of_unknown(char *p) { return room(p); }
size_t of_varying(size_t n) { return room(malloc(n)); }
size_t computed(size_t n) { char *p = malloc(n); return __builtin_dynamic_object_size(p + 5, 0); }

int main(void) {
    char *p = table[0];
    assert(SIZE(p++, 0) == -1 && p == table[0]);
    assert(computed(8) >= 3 && of_either(0) >= 7);
}
// passes: O2
// function: of_local
// check: return i64 16
// function: of_either
// check: return i64 7
// function: of_allocation
// check: return i64 33
// function: at_any_index
// check: return i64 40
// function: of_unknown
// check: return i64 -1
// function: of_varying
// check: return i64 -1
// function: computed
// check: select
