// What the optimiser is expected to know: which values are constants, and which comparisons cannot hold.
#include <math.h>

void impossible(void);
static inline int known(int x) { return __builtin_constant_p(x + 1); }

void compare(float x, float y, int n) {
    if (x < y && y < x || fabs(x) < 0 || x == NAN || -1 >> n != -1) impossible();
    if (!(isunordered(x, y) || x >= y || x < y)) impossible();
}
void constants(int n) {
    if (!known(1) || known(n)) impossible();
}
float down(float x) { return floor(x); }
// passes: O2
// function: compare
// forbid: impossible
// function: constants
// forbid: impossible
// function: down
// check: f32 = floor
// forbid: fconvert
