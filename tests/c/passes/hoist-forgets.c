// Only a function that needs it gets the clean-up of `hoist`. Were that to depend on the function before, the code
// would depend on the number of threads.
// passes: slots,simplify-cfg,hoist
// function: untouched
// check: sub
struct row { long *items, length; };
void stop(void) __attribute__((noreturn));

long cleaned(struct row *row, long count) {
    long sum = 0, i = 0;
    do {
        if (i >= row->length) stop();
        sum += row->items[i] * sum;
    } while (++i < count);
    return sum;
}

long untouched(long x, long y) {
    while (x < y) x = 2 * x + y - y;
    return x;
}
