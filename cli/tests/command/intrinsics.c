/* Runs the functions that intrinsics.rs writes, and prints a hash for each. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <x86intrin.h>

static _Alignas(64) unsigned char inputs[64][64], outputs[32][64], memory[1536];

#include "functions.h"

static const struct row {
    const char *name;
    void (*test)(void);
    /* A letter for each operand, and one for the result. */
    const char *fillers;
    char result;
    int turns, bytes, rounds;
} rows[] = {
#include "rows.h"
    {0},
};

static uint64_t state;

static uint64_t next(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

/* Lanes of one width, of which many are small, at a limit, or equal to another operand's. */
static uint64_t integers(int style) {
    int bits = 8 << style % 4;
    uint64_t word = 0, top = 1ull << (bits - 1);
    if (style >= 8) return style == 8 ? 0 : style == 9 ? -1 : next();
    for (int at = 0; at < 64; at += bits) {
        uint64_t choices[] = {0, -1, top, top - 1, next() % 4, next() % (bits + 2), -(next() % 300), next()};
        word |= (choices[style < 4 ? next() % 8 : 5] & (top * 2 - 1)) << at;
    }
    return word;
}

static double number(int any) {
    static const double special[] = {0.0, -0.0, __builtin_inf(), -__builtin_inf(), __builtin_nan(""), 2147483648.0, 1e-40, -1e19};
    switch (next() % 4) {
    case 0: return any ? special[next() % 8] : 1;
    case 1: return (int)(next() % 8) - 3.5;
    case 2: return (int32_t)next() / 65536.0;
    default: return (int64_t)next() / (double)(1ull << next() % 64);
    }
}

static void fill(unsigned char *input, char filler) {
    int style = next() % 14;
    for (int at = 0; at < 64; at += 8) {
        float floats[] = {number(filler == 'f'), number(filler == 'f')};
        double real = number(filler == 'd');
        uint64_t word = filler == 'x' ? next() % 64 - 32 : filler == 's' ? next() % 70 : integers(style);
        if (filler == 'n') word |= 1ull << next() % 32;
        memcpy(input + at, (filler | 32) == 'f' ? (void *)floats : (filler | 32) == 'd' ? (void *)&real : &word, 8);
    }
}

static uint64_t hash(uint64_t sum, const unsigned char *bytes, int count, char lanes) {
    for (int at = 0; at < count; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, 8);
        /* Which NaN arithmetic gives is up to the compiler. One that is all ones is a mask's lane. */
        if (lanes == 'd' && word << 1 > 0xffeull << 52 && ~word) word = 0x7ff8ull << 48;
        for (int shift = 0; lanes == 'f' && shift < 64; shift += 32) {
            uint32_t half = word >> shift;
            if (half << 1 > 0xff000000 && ~half) word ^= (uint64_t)(half ^ 0x7fc00000) << shift;
        }
        sum = (sum ^ word) * 0x9e3779b97f4a7c15, sum ^= sum >> 29;
    }
    return sum;
}

int main(void) {
    for (const struct row *row = rows; row->name; row++) {
        uint64_t sum = 0;
        state = 88172645463325252;
        for (int at = 0; at < (int)sizeof memory; at += 8) {
            uint64_t word = next();
            memcpy(memory + at, &word, 8);
        }
        for (int round = 0; round < row->rounds; round++) {
            for (int index = 0; row->fillers[index]; index++) fill(inputs[index], row->fillers[index]);
            memset(outputs, 0, sizeof outputs);
            row->test();
            _mm_empty();
            for (int turn = 0; turn < row->turns; turn++) sum = hash(sum, outputs[turn], row->bytes, row->result);
            if (row->bytes) sum = hash(sum, memory, sizeof memory, 'i');
        }
        printf("%s %016llx\n", row->name, (unsigned long long)sum);
    }
}
