// Each initialiser gives the same object whether it is static or automatic.
#include <assert.h>
#include <string.h>
#define CHECK(T, test, ...) do { \
        { static T x = __VA_ARGS__; assert(test); } \
        { T x = __VA_ARGS__; assert(test); } \
    } while (0)

typedef struct { int a, b; } Pair;
typedef struct { Pair p[2]; char text[4]; union { char c; long l; }; int : 3, f : 5, g : 7; } Mixed;
typedef int Open[], Grid[3][2];
typedef Pair Pairs[];
typedef char Words[][4];
typedef const char *Names[];

int numbers[8] = {1, 2, 3};
Pair pair = {1, 2};
int *addresses[] = {numbers + 2, &numbers[5] - 1, 1 + numbers, &pair.b, (int[]){7, 8} + 1, (int *)((char *)&pair + 4)};
long as_integer = (long)&pair + 1, distance = &numbers[6] - numbers;
const Pair constant = {3, 4};
struct { int count; short rest[]; } flexible = {2, {5, 6}}, after = {9};
void *self = &self;

static int calls;
static int next(void) { return ++calls; }
static void soil(void) { volatile char junk[2000]; for (int i = 0; i < 2000; i++) junk[i] = -1; }

static void both_ways(void) {
    CHECK(int, x == 3, {3});
    CHECK(Open, sizeof x == 28 && x[1] == 0 && x[6] == 2, {9, [5] = 1, 2, [0] = 3});
    CHECK(Open, sizeof x == 20 && x[0] == 0 && x[3] == 7 && x[4] == 8, {[1 ... 3] = 7, 8});
    CHECK(Grid, x[0][1] == 2 && x[1][0] == 3 && x[1][1] == 0 && x[2][0] == 4, {1, 2, {3}, 4});
    CHECK(Grid, x[0][1] == 5 && x[1][1] == 5 && x[2][0] == 6 && x[1][0] == 0, {[0 ... 1][1] = 5, 6});
    CHECK(Grid, x[0][0] == 9 && x[0][1] == 0, {{1, 2}, [0] = {9}});
    CHECK(Pairs, sizeof x == 16 && x[1].a == 3 && x[1].b == 0, {1, 2, 3});
    CHECK(Words, sizeof x == 12 && !strcmp(x[0], "z") && x[0][2] == 0 && x[2][0] == 'q', {"abc", {"de"}, 'q', [0] = "z"});
    CHECK(Names, x[0] == 0 && !strcmp(x[1], "bc"), {"gone", "abc" + 1, [0] = 0});
    CHECK(Mixed, x.p[1].b == 4 && x.text[1] == 'i' && x.c == 5 && x.f == -6 && x.g == 7, {1, 2, 3, 4, "hi", 5, -6, 7});
    CHECK(Mixed, x.l == 1 && x.f == 2 && x.g == 3, {.g = -1, .l = -1, .c = 1, 2, 3});
    CHECK(Mixed, x.p[0].a == 3 && x.p[0].b == 8 && x.p[1].a == 9, {.p[0] = (Pair){3, 4}, .p[0].a = 3, 8, 9});
    CHECK(Pair, x.a == 4 && x.b == 'b', {constant.b, "ab"[1]});
}

int main(void) {
    soil();
    both_ways();
    assert(*addresses[0] == 3 && addresses[1] == numbers + 4 && *addresses[2] == 2 && *addresses[4] == 8);
    assert(addresses[3] == addresses[5] && as_integer == (long)&pair + 1 && distance == 6 && self == &self);
    assert(flexible.rest[1] == 6 && after.count == 9);

    int once[4] = {[0 ... 3] = next()};
    assert(calls == 1 && once[0] == 1 && once[3] == 1);
    soil();
    short many[24] = {1, 2, 3, 4, 5, 6, 7, 8, next(), 10, 11, 12, 13, 14, 15, 16, 17, 18};
    assert(many[7] == 8 && many[8] == 2 && many[17] == 18 && many[23] == 0);
    for (int i = 0; i < 2; i++) {
        int *fresh = (int[2]){i};
        assert(fresh[0] == i && fresh[1]++ == 0);
    }
    pair = (Pair){pair.b, pair.a};
    return pair.a != 2 || pair.b != 1;
}
