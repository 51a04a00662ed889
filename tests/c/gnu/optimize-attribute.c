// Options that make more programs right are obeyed.
__attribute__((optimize("O2", "-fwrapv"), noinline)) int can_grow(int x) { return x + 1 > x; }
#pragma GCC optimize("unroll-loops")

int main(void) { return can_grow(2147483647); }
