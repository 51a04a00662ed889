// A filter that stores in every round, and whose last round reads an element that was stored and not counted.
// flags: -march=native
// target: x86_64
__attribute__((noinline)) long filter(long *out, const long *in, long count) {
    long kept = 0;
    for (long i = 0; i < count; i++) {
        long value = in[i];
        out[kept] = value;
        kept += value > 1000;
    }
    return kept;
}

int main(void) {
    for (volatile long count = 2; count < 70; count++) {
        long numbers[140];
        for (int i = 0; i < 140; i++) numbers[i] = i;
        if (filter(numbers + count - 1, numbers, count) != 0) return 1;
        if (numbers[count - 1] != count - 2) return 2;
    }
}
