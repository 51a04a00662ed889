// Jumps from under many `cleanup` variables share their way out, and each still runs its own, innermost first.
#include <assert.h>
#include <string.h>

static char ran[256], *next;
static void note(char *name) { *next++ = *name; }
#define GUARD(name) char name __attribute__((cleanup(note))) = *#name;
#define EIGHT GUARD(a) GUARD(b) GUARD(c) GUARD(d) GUARD(e) GUARD(f) GUARD(g) GUARD(h)
#define ALL "hgfedcba"
struct Wide { long parts[4]; };

static int leave(int way) {
    int rounds = 0;
again:;
    GUARD(x)
    for (int i = 0; i < 2; i++) {
        GUARD(y)
        {
            EIGHT
            char array[way + 1];
            array[way] = way;
            if (way == 0) return array[0] + 10;
            if (way == 1) break;
            if (way == 2) continue;
            if (way == 3) goto within;
            if (way == 4) goto end;
            if (way == 5 && !rounds++) goto again;
        }
        { EIGHT if (way == 6) goto within; }
        return 20 + rounds;
    within:
        *next++ = '.';
        return 30;
    }
    *next++ = '-';
end:
    return way + ({ int inner = 1; do { EIGHT if (way == 4) break; inner = 2; } while (0); inner; });
}

static struct Wide aggregate(long value) { EIGHT if (value) return (struct Wide){{1, 2, 3, value}}; return (struct Wide){0}; }

static int gives(int way, int result, const char *order) {
    next = memset(ran, 0, sizeof ran);
    return leave(way) == result && !strcmp(ran, order);
}

int main(void) {
    assert(gives(0, 10, ALL "yx") && gives(1, 3, ALL "y-" ALL "x") && gives(2, 4, ALL "y" ALL "y-" ALL "x"));
    assert(gives(3, 30, ALL ".yx") && gives(4, 5, ALL "y" ALL "x") && gives(5, 22, ALL "yx" ALL ALL "yx"));
    assert(gives(6, 30, ALL ALL ".yx") && gives(7, 20, ALL ALL "yx"));
    assert(aggregate(7).parts[3] == 7 && aggregate(0).parts[0] == 0);
}
