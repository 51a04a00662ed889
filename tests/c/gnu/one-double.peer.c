#include <stdarg.h>

typedef double One __attribute__((vector_size(8)));
typedef struct { One one; long tag; } Holder;

One our_sum(One one, double plain, Holder holder);

One their_sum(One one, double plain, Holder holder) {
    return one + plain + holder.one * (double)holder.tag;
}

double their_variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    One one = va_arg(list, One);
    double plain = va_arg(list, double);
    va_end(list);
    return one[0] - plain;
}

int calls_ours(void) {
    return our_sum((One){2}, 30, (Holder){{100}, 4})[0] == 432;
}
