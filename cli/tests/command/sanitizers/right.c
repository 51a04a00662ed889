// A right program, of the kinds that could raise a false alarm.
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if !defined __SANITIZE_ADDRESS__ || !__has_feature(address_sanitizer) || !__has_feature(undefined_behavior_sanitizer)
#error "the sanitisers are not announced"
#endif

#define APART __attribute__((noinline))

struct odd { char bytes[3]; };
struct big { long words[12]; };
struct tail { int length; char bytes[1]; };
struct __attribute__((packed)) tight { char tag; long words[2]; unsigned bits : 20; };
volatile int one = 1, zero;
static void *volatile kept;
static jmp_buf back;
static _Thread_local int own[3];
static int table[4], fenced[16];

// Any poison that an earlier call has left on the stack is in this array.
APART static int sweep(void) {
    char all[20000];
    memset(kept = all, one, sizeof all);
    return all[one];
}

APART static void dive(int depth) {
    char fixed[40], varying[depth + 1];
    kept = fixed, kept = varying;
    if (depth == 0) longjmp(back, 1);
    dive(depth - 1);
}

APART static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return a + j; }

APART static long grow(int rounds) {
    long sum = 0;
    for (int i = 1; i < rounds; i++) {
        long varying[rounds - i];
        memset(kept = varying, 0, sizeof varying);
        sum += many(varying[0], 0, 0, 0, 0, 0, 0, 0, 0, 1);
    }
    return sum + sweep() + !(kept = __builtin_alloca(rounds));
}

APART static int scopes(int rounds) {
    int sum = 0, outer = 2, *chosen = &outer;
    for (int i = 0; i < rounds; i++) {
        { _Alignas(128) char first[300]; memset(kept = first, 1, sizeof first); sum += first[i] + (size_t)kept % 128; }
        int second[3] = {i};
        kept = second;
        if (i == 1) continue;
        if (i == 3) break;
        sum += *(zero ? second : chosen);
    }
    return sum;
}

APART static int hop(int n) {
    char local[8];
    kept = local;
    if (n == 0) return 0;
    __attribute__((musttail)) return hop(n - 1);
}

APART static long passed(struct odd small, struct big large, ...) {
    va_list rest;
    va_start(rest, large);
    long sum = small.bytes[one] + large.words[one] + va_arg(rest, int);
    va_end(rest);
    return sum;
}

APART static int find(const char *bytes, int most) {
    for (int i = 0; i < most; i++)
        if (bytes[i] == 7) return i;
    return -1;
}

APART static int even_sum(const long *words, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum += words[2 * i];
    return sum;
}

APART static int rarely(int rounds, const char *flags) {
    int sum = 0;
    for (int i = 0; i < rounds; i++)
        if (flags[i]) sum += fenced[8] * i;
    return sum;
}

__attribute__((no_sanitize_address)) static int peek(const char *p) { return p[8] & 0; }
__attribute__((no_sanitize("address"), always_inline)) static inline int glance(const char *p) { return p[9] & zero; }
__attribute__((no_sanitize("signed-integer-overflow"))) static int wrap(int x) { return x + 2147483647; }

int main(void) {
    if (!setjmp(back)) dive(20);
    long sum = sweep() + grow(9) + sweep() + scopes(9) + hop(5) + sweep();
    struct odd *small = calloc(1, sizeof *small);
    sum += passed(*small, (struct big){{0, 5}}, 6);
    char *bytes = calloc(1, 37);
    bytes[36] = 7;
    sum += find(bytes, 1000 * one) + peek((char *)small) + glance((char *)small) + (wrap(one) < 0);
    long *words = calloc(128, 8);
    for (int i = 0; i < 64; i++) ASAN_POISON_MEMORY_REGION(&words[2 * i + 1], 8);
    ASAN_POISON_MEMORY_REGION(&fenced[8], 32);
    sum += even_sum(words, 64 * one) + rarely(30 * one, bytes) + own[2 * one];
    struct tail *tail = calloc(1, sizeof *tail + 9);
    struct tight *tight = calloc(1, sizeof *tight);
    tail->bytes[8 * one] = tight->words[one] = tight->bits = 1;
    sum += &table[4 * one] - table + ((char *)NULL + zero != NULL) + (int)(-2147483648.5 * one) / -2147483647;
    free(small), free(bytes), free(words), free(tail), free(tight);
    printf("%ld\n", sum);
}
