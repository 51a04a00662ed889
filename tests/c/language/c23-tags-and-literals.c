// flags: -std=c23
// Types with the same tag and contents, compound literals with a storage class, and `auto` with a pointer.
#define IS(x, type) _Generic((x), type: 1, default: 0)
#define pair(type) struct pair_##type { type first, second; struct pair_##type *next; union { int a; float b; }; }
pair(int) swapped(pair(int) p) { return (pair(int)){p.second, p.first}; }
pair(int) outer = {1, 2};
enum colour { RED, GREEN = 5 };
enum colour { GREEN = 5, RED = 0 } green = GREEN;
enum small : char;
enum small : char { ONE = 1 };
enum small : char { ONE = 1 };

static int count(void) { return ++*&(static int){0}; }
static int *own(void) { return &(static thread_local int){7}; }
static_assert((constexpr int){3} == 3 && (constexpr struct { int x; }){4}.x == 4);

int main(void) {
    pair(int) inner = swapped(outer);
    inner.next = &outer;
    enum colour { RED, GREEN = 5 } *p = &green;
    {
        struct pair_int { long first; };
        static_assert(!IS(outer, struct pair_int));
    }
    const auto *q = &inner.first;
    static_assert(IS(q, const int *) && IS(&green, enum colour *));
    count();
    return *q != 2 || inner.next->first != 1 || *p != GREEN || count() != 2 || *own() != 7 || (register int){0};
}
