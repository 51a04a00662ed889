// In C23, one enumerator that `int` cannot hold gives all of them the type of their enumeration.
// flags: -std=c23
enum wide { SMALL = 1, WHILE_OPEN = sizeof(SMALL), LARGE = 1L << 40 };
enum high { LOW = 1, HIGH = 0x80000000 };
enum narrow { ONLY = 1 };
static_assert(sizeof(SMALL) == 8 && WHILE_OPEN == sizeof(int) && _Generic(SMALL, enum wide: 1, default: 0));
static_assert(-LOW > 0 && _Generic(ONLY, int: 1, default: 0));

int main(void) { return SMALL << 40 != LARGE; }
