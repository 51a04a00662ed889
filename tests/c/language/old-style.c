// Old-style definitions, implicit `int`, and calls without a prototype.
#include <assert.h>

static count = 2;
double scale();
int narrow(char);

twice(x) { return x * count; }
double scale(value, by) float value; short by; { return value * by; }
int narrow(c) char c; { return c; }
long last(n, items) long items[]; { return items[n - 1]; }
nothing() { return; }

main() {
    long items[] = {1, 2, 3};
    double (*unknown)() = scale;
    nothing();
    assert(twice(4) == 8 && scale(1.5f, 0x10002) == 3 && unknown(0.5, 4) == 2 && narrow(257) == 1);
    assert(last(3, items) == 3 && later(5) == 6);
    // A library function that is not declared still has its own result type.
    assert(*strchr("abc", 'b') == 'b');
}

later(x) { return x + 1; }
