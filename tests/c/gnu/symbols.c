// The attributes and pragmas that say what a name is to the linker.
#include <assert.h>

int real(int x) { return x + 1; }
int other(int) __attribute__((alias("real")));
int renamed(int) __asm__("real");
static int referred(int) __attribute__((weakref("real")));
int value = 4;
extern int same __attribute__((alias("value")));
extern int missing(void) __attribute__((weak));
extern int absent;
#pragma weak absent
__attribute__((section("extras"), used, visibility("hidden"))) int placed = 6;
static _Thread_local int own = 8;

static int order;
__attribute__((constructor(200))) static void second(void) { order = order * 10 + 2; }
__attribute__((constructor)) static void third(void) { order = order * 10 + 3; }
__attribute__((constructor(101))) static void first(void) { order = order * 10 + 1; }

// Only the body for inlining calls the library by its own name.
extern int real_abs(int) __asm__("abs");
extern inline __attribute__((gnu_inline)) int abs(int x) { return real_abs(x); }

typedef union { int *number; const char *text; } Either __attribute__((transparent_union));
static int is_null(Either either) { return !either.text; }

int main(void) {
    *(volatile int *)&same = 5;
    assert(other(1) == 2 && renamed(2) == 3 && referred(3) == 4 && *(volatile int *)&value == 5 && !missing && !&absent);
    assert(order == 123 && placed == 6 && own++ == 8 && own == 9 && abs(-value) == 5);
    assert(is_null(0) && !is_null("text") && !is_null(&order) && ((Either)&order).number == &order);
    return 0;
}
