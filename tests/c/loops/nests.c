// Each kind of nest gives the bits that it gives in its own order, on arrays that are apart and that overlap.
#include <string.h>

enum { MOST = 21, SIZE = 4 * MOST * MOST };
#define AT(m, i, j) m[(i) * n + (j)]
#define FOR(i, low, high) for (int i = low; i < high; i++)

// Accesses that are volatile keep the second copy as it is written.
#define NEST(name, ...) \
    __attribute__((noinline)) void name(float *out, float *a, int n) { __VA_ARGS__ } \
    static void plain_##name(volatile float *out, volatile float *a, int n) { __VA_ARGS__ }

NEST(product, FOR(i, 0, n) FOR(j, 0, n) { AT(out, i, j) = 0; FOR(k, 0, n) AT(out, i, j) += AT(a, i, k) * AT(a, k, j) * 0.01f; })
NEST(columns, FOR(j, 0, n) { float s = 0; FOR(i, 0, j) if (AT(a, i, j) > 0.3f) s += AT(a, i, j); out[j] = s * 0.1f; })
NEST(transposed, FOR(i, 0, n) FOR(j, 0, n) AT(out, j, i) = AT(a, i, j);)
NEST(smoothed, FOR(i, 1, n - 1) FOR(j, 1, n - 1)
    AT(out, i, j) = (AT(out, i - 1, j + 1) + AT(out, i, j - 1) + AT(out, i + 1, j) + a[j]) * 0.25f;)
NEST(solved, FOR(i, 0, n) { FOR(j, 0, i) out[i] -= AT(a, i, j) * out[j] * 0.1f; out[i] *= 0.7f; })
NEST(norm, float total = 0; FOR(i, 0, n) { float s = 0; FOR(j, 0, n) s += AT(a, i, j); total += s * s; } *out = total;)

static float first[SIZE], second[SIZE];

static int differs(void (*fast)(float *, float *, int), void (*plain)(volatile float *, volatile float *, int)) {
    static const int sizes[] = {3, 8, MOST}, distances[] = {2 * MOST * MOST, 5};
    FOR(round, 0, 6) {
        FOR(i, 0, SIZE) first[i] = second[i] = i * 37 % 101 / 101.0f;
        fast(first + distances[round % 2], first, sizes[round / 2]);
        plain(second + distances[round % 2], second, sizes[round / 2]);
        if (memcmp(first, second, sizeof first)) return 1;
    }
    return 0;
}

#define DIFFERS(name) differs(name, plain_##name)
int main(void) {
    return DIFFERS(product) | DIFFERS(columns) << 1 | DIFFERS(transposed) << 2 | DIFFERS(smoothed) << 3
        | DIFFERS(solved) << 4 | DIFFERS(norm) << 5;
}

// Only a new nest limits the size of its parameters, by an unsigned comparison.
// passes: slots,simplify-cfg,simplify,dce,rotate,hoist,nests
// function: product
// check: cmp ult
// function: columns
// check: cmp ult
// function: transposed
// check: cmp ult
// function: smoothed
// check: cmp ult
// function: solved
// check: cmp ult
// function: norm
// check: cmp ult
// function: plain_product
// forbid: cmp ult
