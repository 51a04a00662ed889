// A copy has an address of its own, and a number that was an address still leads to its object.
#define APART __attribute__((noinline))

typedef struct {
    long words[5];
} Record;

const Record constant = {{1, 2, 3, 4, 5}};
static const Record *original;

APART static int is_constant(const Record *record) { return record == &constant; }
APART static int is_original(const Record *record) { return record == original; }
APART static int are_same(const Record *first, const Record *second) { return first == second; }
APART static int hands_on(const Record *record) { return 2 * is_constant(record); }

APART int copy_of_constant(void) {
    Record copy = constant;
    return hands_on(&copy);
}

APART int two_copies(void) {
    Record first = constant, second = constant;
    return are_same(&first, &second);
}

APART int copy_of_parameter(const Record *restrict record) {
    Record copy = *record;
    return is_original(&copy);
}

APART static unsigned long hidden(unsigned long number) {
    volatile unsigned long kept = number;
    return kept;
}

// The GNU way to make a pointer of a number, as in <obstack.h>.
APART int offset_from_null(void) {
    int local = 1, *pointer = (int *)((char *)0 + hidden((unsigned long)&local));
    local = 2;
    *pointer = 5;
    return local;
}

int main(void) {
    Record record = constant;
    original = &record;
    return copy_of_constant() || two_copies() || copy_of_parameter(&record) || offset_from_null() != 5;
}
