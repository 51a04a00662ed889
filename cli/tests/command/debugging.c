// What the debugging tests stop in. A comment of one capitalised word marks a line for a breakpoint.
#include <stdio.h>

enum colour { RED, GREEN = 5, BLUE = -1 };
typedef struct { double x, y; } Point;
struct node { const char *name; struct node *next; int small : 3; unsigned flag : 1; enum colour colour; short grid[2][2]; };
union either { int whole; unsigned char bytes[4]; };

int total = 7;
static struct node last = { "last" };
_Thread_local long own = 99;

static inline __attribute__((always_inline)) int report(int value) {
    int doubled = 2 * value;
    printf("%d\n", doubled); // INLINED
    return doubled;
}

static inline int relay(int value) {
    return report(value + 1) + 1;
}

__attribute__((noinline)) long measure(Point ignored, struct node big, int rounds, float scale) {
    static int calls = 40;
    long sum = 0;
    calls++;
    for (int i = 0; i < rounds; i++) {
        int square = i * i;
        sum += square; // LOOP
    }
    int squares[rounds];
    for (int i = 0; i < rounds; i++)
        squares[i] = i * i;
    {
        char sum = 'x';
        total += squares[1]; // SHADOW
    }
    return sum + relay(rounds);
}

int main(int argc, char **argv) {
    struct node first = { "first", &last, -2, 1, GREEN, { { 1, 2 }, { 3, 4 } } };
    Point point = { 1.5, -2 };
    union either either = { 0x04030201 };
    long double precise = 0.25;
    __int128 wide = (__int128)argc << 64;
    _Bool truth = argc > 0;
    int dead = 123;
    long (*function)(Point, struct node, int, float) = measure;
    long result = function(point, first, argc + 3, 0.5f);
    return result != 25; // END
}
