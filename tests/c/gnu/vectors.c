// Vectors of several sizes, of which only some fit a register.
#include <assert.h>
#define VECTOR(T, size) T __attribute__((vector_size(size)))
#define TEST(T, size) do { \
        typedef VECTOR(T, size) V; \
        enum { LAST = size / sizeof(T) - 1 }; \
        V a = {6, 2}, b = a + 3; \
        b[LAST] += 1; \
        V c = -(a * b - 1) / (b + 1); \
        assert(c[0] == (T)((T)-53 / 10) && (a < b)[LAST] == -1 && (a == 6)[1] == 0 && (a += b)[0] == 15); \
    } while (0)

typedef VECTOR(int, 16) Ints;
typedef VECTOR(short, 8) Shorts;
typedef VECTOR(float, 32) Floats;
static Shorts twice(Shorts v) { return v << 1; }
static Floats halve(Floats v) { return v / 2; }
static Ints fixed = {1, 2, 3};

int main(void) {
    TEST(signed char, 4); TEST(unsigned char, 16); TEST(short, 8); TEST(unsigned, 16); TEST(long, 16); TEST(long, 64);
    TEST(float, 16); TEST(double, 16); TEST(double, 32);
    assert((long)twice((Shorts)0x0004000300020001L) == 0x0008000600040002 && halve((Floats){3})[0] == 1.5);
    Ints mixed = __builtin_shufflevector(fixed, ~fixed, 4, 2, 7, 0) % 3 >> 1;
    assert(mixed[0] == -1 && mixed[1] == 0 && mixed[2] == -1 && ((VECTOR(long, 16))fixed)[1] == 3);
    assert(__builtin_convertvector(fixed, VECTOR(double, 32))[2] == 3);
    Ints picked = __builtin_shuffle(fixed, mixed, (Ints){2, 4, 9, -2});
    assert(picked[0] == 3 && picked[1] == -1 && picked[2] == 2 && picked[3] == -1);
    assert(__builtin_shuffle((Shorts){5, 6, 7, 8}, (Shorts){7, 0})[0] == 8);
    return 0;
}
