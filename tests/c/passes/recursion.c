// A function's last call of itself becomes a loop, unless an argument may point into its frame.
#include <assert.h>

unsigned gcd(unsigned a, unsigned b) { return b ? gcd(b, a % b) : a; }
unsigned factorial(unsigned n) { return n < 2 ? 1 : n * factorial(n - 1); }
int mixed(int n) { return n == 0 ? 7 : n % 3 == 0 ? mixed(n - 1) : n % 3 == 1 ? 2 * mixed(n - 1) : n + mixed(n - 1); }
int borrows(int n, const int *outer) {
    int own[2] = {n, n + 1};
    return n ? borrows(n - 1, own) : outer[1];
}

int main(void) {
    assert(gcd(84, 36) == 12 && factorial(6) == 720);
    assert(mixed(5) == 37 && borrows(3, 0) == 2);
    return 0;
}

// passes: O2
// function: gcd
// forbid: call *
// function: factorial
// forbid: call *
// function: borrows
// check: call @borrows
