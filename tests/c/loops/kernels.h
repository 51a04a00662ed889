/* Runs a loop as the optimiser leaves it and with a volatile counter, which no loop pass touches, and compares. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 768, MIDDLE = 256 };
static union { unsigned char bytes[BYTES]; double alignment; } memory[2];

/* A kernel reads `in`, updates `out` and gathers into `sum`. `LOOP` is its `for`, over `i` of type `INDEX`. */
#define VARIANT(name, OUT, IN, SUM, INDEX, LOOP, ...) \
    __attribute__((noinline)) static uint64_t name(void *to, void *from, int n, int k) { \
        OUT *out = to; \
        IN *in = from; \
        SUM sum = 3; \
        INDEX i; \
        LOOP { __VA_ARGS__; } \
        return (uint64_t)sum * 64 + i; \
    }
#define KERNEL_OVER(name, OUT, IN, SUM, INDEX, LOOP, ...) \
    VARIANT(name, OUT, IN, SUM, INDEX, LOOP, __VA_ARGS__) \
    VARIANT(name##_plain, OUT, IN, SUM, volatile INDEX, LOOP, __VA_ARGS__)
#define KERNEL(name, OUT, IN, SUM, ...) KERNEL_OVER(name, OUT, IN, SUM, int, for (i = 0; i < n; i++), __VA_ARGS__)

typedef uint64_t Kernel(void *, void *, int, int);

/* No byte has bit 6 set, so floats stay finite. `in` lies at several distances from `out`, in steps of `size`. */
static void compare(const char *name, Kernel *fast, Kernel *plain, int size) {
    static const int counts[] = {0, 1, 3, 8, 16, 17, 31}, distances[] = {-32, -3, -1, 0, 1, 32};
    static unsigned char pattern[BYTES];
    for (uint32_t byte = pattern[0] ? BYTES : 0; byte < BYTES; byte++) pattern[byte] = ((byte + 1) * 2654435761u >> 24) & 0xbf;
    for (int count = 0; count < 7; count++)
        for (int distance = 0; distance < 6; distance++) {
            uint64_t results[2];
            for (int side = 0; side < 2; side++) {
                unsigned char *out = (unsigned char *)memcpy(&memory[side], pattern, BYTES) + MIDDLE;
                results[side] = (side ? plain : fast)(out, out + distances[distance] * size, counts[count], count + distance);
            }
            if (results[0] != results[1] || memcmp(&memory[0], &memory[1], BYTES)) {
                printf("%s differs for %d rounds at distance %d\n", name, counts[count], distances[distance]);
                exit(1);
            }
        }
}
#define COMPARE(name, size) compare(#name, name, name##_plain, size)
