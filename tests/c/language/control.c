// Jumps into, out of and around statements, and the order of what `&&`, `||` and `?:` evaluate.
#include <assert.h>

static long trace;
static int note(int digit, int result) { trace = trace * 10 + digit; return result; }
static int traced(long expected) { long found = trace; trace = 0; return found == expected; }

static int duff(int count) {
    int copied = 0, rounds = (count + 2) / 3;
    switch (count % 3) {
    case 0: do { copied++;
    case 2:      copied++;
    case 1:      copied++;
            } while (--rounds);
    }
    return copied;
}

static int into_dead_code(int way) {
    if (way == 1) goto first;
    if (way == 2) goto second;
    if (0) { first: return 1; } else if (1) return 0; else while (0) { second: way = 20; }
    return way;
}

static int cases(long x) {
    switch (x) {
        int skipped;
    default: x = 1;
    case -3 ... 3: skipped = x; return skipped;
    case 1L << 40: if (0) case 9: return 90; break;
    case 10: switch (1) { case 0: return -1; case 1: x = 5; } return x;
    }
    return 40;
}

static int update(int *p) { *p = 10; return 1; }

int main(void) {
    assert(duff(7) == 7 && duff(3) == 3 && into_dead_code(0) == 0 && into_dead_code(1) == 1 && into_dead_code(2) == 20);
    assert(cases(-2) == -2 && cases(77) == 1 && cases(1L << 40) == 40 && cases(9) == 90 && cases(10) == 5);
    assert((note(1, 0) && note(2, 1) || note(3, 5) && !note(4, 0)) == 1 && traced(134));
    if (note(1, 1) ? note(2, 0) : note(3, 1), note(4, 0) == 0 != 0) note(5, 0);
    note(6, 0) || note(7, 0) && note(8, 0);
    assert(traced(124567) && (note(1, 3) ?: note(2, 4)) == 3 && traced(1));
    int i = 0;
    do { if (++i < 3) continue; note(i, 0); } while (i < 4);
    do { break; } while (note(9, 1));
    for (;; i++) { switch (i) { case 4: continue; } break; }
    assert(traced(34) && i == 5 && (i += update(&i)) == 11);
    double half = 0.5;
    assert(!(char)(256 * i) && !(int)half && half && !-0.0 && !(float)(half * 1e-300));
    return 0;
}
