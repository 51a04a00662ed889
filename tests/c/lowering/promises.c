// Locals need no memory, library functions become operations, and C's undefined cases become promises.
#include <math.h>
#include <string.h>

int arithmetic(int a, int b) { int sum = a + b; return __builtin_expect(a < b && b, 0) ? sum / b : a; }
double library(char *to, double x) { memcpy(to, &x, 8); memset(to, 0, 2); return fabs(x); }
unsigned wraps(unsigned a) { return -a * 3 + (a << 1); }
// passes: none
// function: arithmetic
// check: add nsw
// check: cmp slt
// check: branch * weight 1, * weight 2000
// check: sdiv no_trap
// forbid: slot
// forbid: zext
// function: library
// check: copy no_alias
// check: fill
// check: fabs
// forbid: call *
// function: wraps
// forbid: nsw
