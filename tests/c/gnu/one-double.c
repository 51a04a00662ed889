// A vector of one `double` crosses calls to and from gcc's code: alone, in a structure, and after `...`.
// target: x86_64
typedef double One __attribute__((vector_size(8)));
typedef struct { One one; long tag; } Holder;

One their_sum(One one, double plain, Holder holder);
double their_variadic(int count, ...);
int calls_ours(void);

One our_sum(One one, double plain, Holder holder) {
    return one + plain + holder.one * (double)holder.tag;
}

int main(void) {
    if (their_sum((One){1}, 20, (Holder){{100}, 3})[0] != 321) return 1;
    if (their_variadic(1, (One){5}, 2.0) != 3) return 2;
    return calls_ours() ? 0 : 3;
}
