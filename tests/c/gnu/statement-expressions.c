// Statement expressions, local labels and the jumps out of them, and `cleanup` on every way out of a scope.
#include <assert.h>
#define FIND(array, n, wanted) ({ __label__ done; int i = 0; for (; i < n; i++) if (array[i] == wanted) goto done; i = -1; done: i; })
#define NOTED(name, digit) int name __attribute__((cleanup(note))) = digit

static long trace;
static void note(int *digit) { trace = trace * 10 + *digit; *digit = 0; }
static int traced(long expected) { long found = trace; trace = 0; return found == expected; }

static int leaves(int how) {
    NOTED(a, 1);
    for (NOTED(b, 2); how < 9; how = 9) {
        NOTED(c, 3);
        if (how == 0) continue;
        if (how == 1) break;
        if (how == 2) goto out;
        return a + ({ NOTED(d, 4); if (how == 3) return c; d; });
    }
    trace = trace * 10 + 9;
out:
    return a;
}

int main(void) {
    int array[] = {4, 5, 6};
    assert(FIND(array, 3, 6) == 2 && FIND(array, 3, 7) == -1);
    assert(leaves(0) == 1 && traced(3291) && leaves(1) == 1 && traced(3291) && leaves(2) == 1 && traced(321));
    assert(leaves(3) == 3 && traced(4321) && leaves(4) == 5 && traced(4321));
    struct pair { int a, b; } pair = ({ struct pair inner = {1, 2}; inner; });
    assert(pair.b == 2 && sizeof({ array; }) == 8);
    {
        int kept[2] = {7, 8};
        assert(FIND(array, 3, 5) == 1 && kept[1] == 8);
    }
    pair.a = 1 + ({ goto skipped; 2; });
skipped:
    return pair.a != 1;
}
