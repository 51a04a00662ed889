struct S { long a, b, c; };
long sum(struct S s) { return s.a + s.b + s.c; }
/* It takes the whole register, as clang's code may. */
long widen(int c) { return c; }
