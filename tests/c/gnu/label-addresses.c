// Tables of labels' addresses, and of their differences.
#include <assert.h>

static int run(const char *code) {
    static const short offsets[] = {&&stop - &&add, &&add - &&add, &&twice - &&add};
    static void *const table[] = {&&stop, &&add, &&twice};
    int x = 0;
    goto *table[*code++];
add: x += 1; goto *(&&add + offsets[*code++]);
twice: x *= 2; goto *table[*code++];
stop: return x;
}

int main(void) { assert(run("\1\1\2\1\2") == 10 && run("") == 0); }
