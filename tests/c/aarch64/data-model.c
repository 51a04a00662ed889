// The types, constants and macros are those of gcc for the target.
// target: aarch64
#include "data-model.h"
#include <assert.h>
#include <string.h>

static long double sum(int count, ...) {
    va_list list, copy;
    va_start(list, count);
    va_copy(copy, list);
    long double result = their_sum(count, copy);
    // The list is a struct, so the callee has walked a copy of its own.
    assert(va_arg(copy, int) == 1);
    va_end(copy);
    va_end(list);
    return result;
}

int main(void) {
    static const long facts[] = FACTS;
    static const long double numbers[] = NUMBERS;
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        if (facts[i] != their_facts[i]) return printf("fact %zu is %ld, not %ld\n", i, facts[i], their_facts[i]);
    }
    assert(memcmp(numbers, their_numbers, sizeof numbers) == 0);
    volatile long double complex a = 0.1L + 3 * I, b = 7 - 0.25L * I;
    assert(their_product(a, b) == a * b);
    assert(sum(9, 1, 1.L, 2, 2.L, 3, 3.L, 4, 4.L, 5, 5.L, 6, 6.L, 7, 7.L, 8, 8.L, 9, 9.5L) == 289.5L);
    struct fields fields = their_fields();
    assert(fields.plain == 7 && fields.last == -200);
}
