// A linker, and `luffer run`, define the bounds of a section whose name is an identifier.
#include <assert.h>

struct entry { const char *name; int (*run)(void); int *count; };
static int one(void) { return 1; }
static int two(void) { return 2; }

__attribute__((used, section("counts"))) static char odd = 5;
__attribute__((section("counts"))) int count;
extern int other_name __attribute__((alias("count")));
__attribute__((used, section("entries"))) static const struct entry first = {"one", one, &count};
__attribute__((used, section("entries"))) static const struct entry second = {"two", two, &other_name};

extern const struct entry __start_entries[], __stop_entries[];
extern char __start_counts[], __stop_counts[], __start_absent[] __attribute__((weak));
const struct entry *end = __stop_entries;

int main(void) {
    for (const struct entry *each = __start_entries; each < __stop_entries; each++) *each->count += each->run();
    assert(count == 3 && other_name == 3 && end - __start_entries == 2 && &second == end - 1);
    assert(__stop_counts - __start_counts == 8 && __start_counts[0] == 5 && __start_counts[4] == 3);
    assert(!__start_absent);
}
