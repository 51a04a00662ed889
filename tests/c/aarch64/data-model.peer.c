#include "data-model.h"

const long their_facts[] = FACTS;
const long double their_numbers[] = NUMBERS;

long double complex their_product(long double complex a, long double complex b) { return a * b; }

long double their_sum(int count, va_list list) {
    long double sum = 0;
    while (count--) sum += va_arg(list, int) * va_arg(list, long double);
    return sum;
}

struct fields their_fields(void) { return (struct fields){7, -200}; }
