// A square root is an instruction, but that of a negative number still sets `errno`.
#include <errno.h>
#include <math.h>

int main(void) {
    volatile double x = 4;
    errno = 0;
    if (sqrt(x) != 2 || sqrtf(x) != 2 || errno) return 1;
    return !isnan(sqrt(-x)) || errno != EDOM;
}
