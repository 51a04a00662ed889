// Every operator and built-in function of vectors, at each size, against the same work on one lane at a time.
#include <assert.h>
#include <string.h>
#define VECTOR(T, size) T __attribute__((vector_size(size)))
#define EACH for (int i = 0; i < N; i++)

static volatile int seed = 7;

#define SAME(op) do { V r = a op b; EACH assert(r[i] == (L)(a[i] op b[i])); } while (0)
#define MASK(op) do { __typeof__(a op b) r = a op b; EACH assert(r[i] == -(a[i] op b[i])); } while (0)
#define CONVERT(T) do { \
        __auto_type r = __builtin_convertvector(b, VECTOR(T, N * sizeof(T))); \
        EACH assert(r[i] == (T)b[i]); \
    } while (0)
#define FOR_FLOATS
#define FOR_INTEGERS SAME(%); SAME(&); SAME(|); SAME(^); SAME(>>); \
    EACH assert((~a)[i] == (L)~a[i] && (b << 3)[i] == (L)(b[i] << 3));

#define TEST(name, T, Index, size, more) \
    static __attribute__((noinline)) VECTOR(T, size) pass_##name(int first, VECTOR(T, size) v, double last) { \
        return v + (T)(first + last); \
    } \
    static void name(void) { \
        typedef T L; \
        typedef VECTOR(T, size) V; \
        enum { N = size / sizeof(T) }; \
        V a = {0}, b = {0}; \
        VECTOR(Index, size) picks = {0}; \
        EACH a[i] = (i * 37 + seed) % 101 - 50, b[i] = (i + seed) % 7 + 1, picks[i] = i * 5 - seed; \
        SAME(+); SAME(-); SAME(*); SAME(/); more \
        MASK(==); MASK(!=); MASK(<); MASK(<=); MASK(>); MASK(>=); \
        CONVERT(signed char); CONVERT(unsigned short); CONVERT(int); CONVERT(unsigned long); CONVERT(float); CONVERT(double); \
        V one = __builtin_shuffle(a, picks), two = __builtin_shuffle(a, b, picks), passed = pass_##name(1, b, 2); \
        EACH { \
            int at = picks[i] & (2 * N - 1); \
            assert(one[i] == a[at % N] && two[i] == (at < N ? a : b)[at % N] && passed[i] == b[i] + 3); \
        } \
        V listed = {b[1], 9}, fixed = __builtin_shuffle(a, b, (VECTOR(Index, size)){N + 1, 2 * N + 1}); \
        assert(listed[0] == b[1] && listed[1] == 9 && (N == 2 || listed[N - 1] == 0)); \
        assert(fixed[0] == b[1] && fixed[1] == a[1]); \
        VECTOR(T, 4 * sizeof(T)) four = __builtin_shufflevector(a, b, N, 1, 2 * N - 1, 0); \
        assert(four[0] == b[0] && four[1] == a[1] && four[2] == b[N - 1] && four[3] == a[0]); \
    }

#define LANES(X, size) \
    X(bytes##size, signed char, char, size, FOR_INTEGERS) X(shorts##size, unsigned short, short, size, FOR_INTEGERS) \
    X(ints##size, int, int, size, FOR_INTEGERS) X(floats##size, float, int, size, FOR_FLOATS)
#define WIDE(X, size) LANES(X, size) \
    X(longs##size, unsigned long, long, size, FOR_INTEGERS) X(doubles##size, double, long, size, FOR_FLOATS)
#define ALL(X) LANES(X, 8) WIDE(X, 16) WIDE(X, 32) WIDE(X, 64) X(ints128, int, int, 128, FOR_INTEGERS)
#define CALL(name, ...) name();

ALL(TEST)

int main(void) {
    ALL(CALL)
    typedef VECTOR(short, 8) Shorts;
    _Atomic Shorts shared = (Shorts){1, 2, 3, -1};
    shared += (Shorts){-1, 1, 1, 1};
    Shorts seen = shared;
    assert((long)seen == 0x0000000400030000);
    return 0;
}
