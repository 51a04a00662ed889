// A loop over small matrices is vectorised within each round, and not across them.
void multiply(float *out, const float *a, const float *b, int count) {
    for (int m = 0; m < count; m++) {
        float r[16] = {0};
        for (int i = 0; i < 4; i++)
            for (int k = 0; k < 4; k++)
                for (int j = 0; j < 4; j++) r[4 * i + j] += a[16 * m + 4 * i + k] * b[16 * m + 4 * k + j];
        __builtin_memcpy(out + 16 * m, r, sizeof r);
    }
}
// assembly: O2 for x86-64-v3
// check: vmulps
// forbid: vmulss
// forbid: vinsertps
