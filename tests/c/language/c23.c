// What C23 adds.
// flags: -std=c23
#include <assert.h>
#include <stdarg.h>
#include <stddef.h>
#define IS(e, T) static_assert(_Generic((e), T: true, default: false))

enum byte : unsigned char;
enum byte : unsigned char { LAST = 255 };
constexpr int COUNT = 1'000 / 250;
constexpr struct { int size; } LIMITS = {3};
static int table[COUNT + LIMITS.size];
IS(LAST, unsigned char); IS(true, bool); IS(nullptr, nullptr_t); IS(u8'a', unsigned char); IS(&COUNT, const int *);
IS((typeof_unqual(const int) *)0, int *); IS((typeof(COUNT) *)0, const int *);

[[nodiscard, gnu::noinline]] static int second(int, [[maybe_unused]] int x) { return x; }
static int first(...) { va_list list; va_start(list); return va_arg(list, int); }
struct [[gnu::packed]] tight { char c; int i; };

int main() {
    auto pointer = table;
    auto half = 0.5f;
    IS(pointer, int *); IS(half, float);
    int n = 3, zeros[n] = {}, none = {};
    nullptr_t null = nullptr;
    assert(sizeof table == 28 && sizeof(struct tight) == 5 && !zeros[2] && !none && !null && pointer != null);
    constexpr int local = COUNT - 1;
    switch (n) {
    case local: n++; [[fallthrough]];
    default: int declared = second(0, n) + first(2); assert(declared == 6); goto end;
    }
    return 1;
end:
}
