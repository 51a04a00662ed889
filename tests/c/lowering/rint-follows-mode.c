// `rint` and `nearbyint` follow a rounding mode that was set out of the compiler's sight, as by another unit.
// target: x86_64
// skip: interpreter, because it always rounds to nearest
#include <math.h>

#define ROUND_ALL { for (int i = 0; i < count; i++) out[i] = rint(in[i]) + nearbyintf((float)in[i]); }

__attribute__((noinline)) void baseline(double *out, const double *in, int count) ROUND_ALL

__attribute__((noinline, target("sse4.1"))) void newer(double *out, const double *in, int count) ROUND_ALL

static int fails(void (*round_all)(double *, const double *, int), unsigned mode, double positive, double negative) {
    double in[19], out[19];
    for (int i = 0; i < 19; i++) in[i] = i % 2 ? -1.75 : 1.25;
    unsigned usual = 0x1f80, chosen = usual | mode << 13;
    __asm__ volatile("ldmxcsr %0" : : "m"(chosen) : "memory");
    round_all(out, in, 19);
    __asm__ volatile("ldmxcsr %0" : : "m"(usual) : "memory");
    for (int i = 0; i < 19; i++)
        if (out[i] != 2 * (i % 2 ? negative : positive)) return 1;
    return 0;
}

int main(void) {
    // To nearest, down, up, and towards zero.
    static const double expected[4][2] = {{1, -2}, {1, -2}, {2, -1}, {1, -1}};
    for (unsigned mode = 0; mode < 4; mode++) {
        if (fails(baseline, mode, expected[mode][0], expected[mode][1])) return 1 + mode;
        if (fails(newer, mode, expected[mode][0], expected[mode][1])) return 11 + mode;
    }
}
