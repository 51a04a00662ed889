// What is a constant expression and what only folds; numbers in pragmas; strings that initialise no array.
// flags: -std=c23

#define IS_CONSTANT(x) (sizeof(int) == sizeof(*(8 ? (void *)((long)(x) * 0l) : (int *)8)))

#pragma pack(push, 0x1)
struct hexadecimal { char c; long n; };
#pragma pack(pop)
#pragma pack(2u)
struct suffixed { char c; long n; };
#pragma pack()
static_assert(sizeof(struct hexadecimal) == 9 && sizeof(struct suffixed) == 10);

static const int outer = 1;
constexpr int true_outer = 1;

static int cleaned;
static void clean(const int (*pair)[2]) { cleaned += (*pair)[1]; }

static bool shares_address(const void *outer) {
    __attribute__((cleanup(clean))) constexpr int pair[] = {1, 20};
    return outer ? outer == pair : shares_address(pair);
}

int main(void) {
    if (shares_address(nullptr) || cleaned != 40) return 2;
    const int folded = 2;
    constexpr int constant = 2;
    static_assert(!IS_CONSTANT(folded) && !IS_CONSTANT(outer) && IS_CONSTANT(constant + true_outer) && IS_CONSTANT(3));
    static void *chosen = 1 ? (void *)(long)folded : (void *)0;

    constexpr struct { int x, y; } point = {3, 4};
    constexpr int *nowhere = nullptr;
    static int y = point.y, *copy = nowhere;
    int row[point.x] = {1};
    bool truths[] = {"a"};
    return chosen != (void *)2 || y != 4 || copy || sizeof row != 12 || sizeof truths != 1 || *(char *)truths != 1;
}
