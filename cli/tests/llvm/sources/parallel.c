// A parallel loop with a reduction and atomic updates.
#include <stdio.h>

int main(void) {
    static int histogram[7];
    long sum = 0;
    double half = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(3)
    for (int i = 0; i < 10000; i++) {
        sum += (long)i * i;
#pragma omp atomic
        histogram[i % 7]++;
#pragma omp atomic
        half += 0.5;
    }
    printf("%ld %d %d %g\n", sum, histogram[0], histogram[6], half);
}
