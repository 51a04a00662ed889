// Like work on neighbouring fields is done in vectors, unless one lane may feed the next.
#include <assert.h>

typedef struct { float x, y, z, w; } Vec;
static Vec along(Vec a, Vec b, float by) { return (Vec){a.x + b.x * by, a.y + b.y * by, a.z + b.z * by, a.w + b.w * by}; }

__attribute__((noinline)) void step(Vec *at, const Vec *speed, float by) { *at = along(*at, *speed, by); }
__attribute__((noinline)) void scale(double *pair, double by) { pair[1] = by * pair[1] + 1, pair[0] = pair[0] * by + 2; }
__attribute__((noinline)) void chain(double *to, const double *from) { to[0] = from[0] * 2 + 1, to[1] = from[1] * 2 + 1; }

int main(void) {
    Vec at = {1, 2, 3, 4};
    step(&at, &at, 2);
    assert(at.x == 3 && at.y == 6 && at.z == 9 && at.w == 12);
    double row[3] = {1, 2, 0};
    scale(row, 3);
    assert(row[0] == 5 && row[1] == 7);
    chain(row + 1, row);
    assert(row[1] == 11 && row[2] == 23);
    return 0;
}

// passes: O2
// function: step
// check: f32x4 = fadd
// forbid: bitcast
// function: scale
// check: f64x2 = fmul
// function: chain
// forbid: f64x2
