// With -fwrapv, signed arithmetic promises nothing.
// flags: -fwrapv
__attribute__((noinline)) int grows(int x) { return x + 1 > x; }
// passes: none
// forbid: nsw

int main(void) { return grows(__INT_MAX__); }
