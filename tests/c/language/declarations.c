// Declarators, scopes, linkage and the composite of several declarations.
#include <assert.h>
#define SAME(A, B) _Static_assert(__builtin_types_compatible_p(A, B), #A " is " #B)

typedef int T, *Pointer, Row[3], Function(int);
long typedef unsigned Odd;
int (*table[2])(int), (*row)[3], *(*(*puzzle)(void))[4];
SAME(__typeof__(**puzzle), int *(*(void))[4]); SAME(Odd, unsigned long); SAME(const Row *, const int (*)[3]);
SAME(void(int[], int(int), const int), void(int *, Function *, int)); SAME(void(int(T)), void(int (*)(int)));

extern int later[];
int later[5], tentative, tentative, lone[];
static int hidden = 3;
extern int hidden;
Function next;
int next(int x) { return x + 1; }
static int (*choose(int which))(int) { return which ? next : 0; }
static int counter(void) { static int count; return ++count; }
static int own_tag(struct inside { int x; } *p) { struct inside copy = {4}; return p ? 0 : copy.x; }

inline int both(void) { return 1; }
extern int both(void);

struct node;
typedef struct node __attribute__((aligned(32))) Aligned;
typedef struct node Aligned;
int sized = sizeof(int (*)[tentative]);
struct node { struct node *next; enum { LEAF = 2 } kind; };

int main(void) {
    assert(sizeof later == 20 && lone[0] == 0 && (***choose(1))(1) == 2 && own_tag(0) == 4 && both() == 1);
    assert(counter() == 1 && counter() == 2 && LEAF == 2 && sizeof(Aligned) == 16 && _Alignof(Aligned) == 32);
    {
        T T = sizeof(T) + 1;
        assert(T * 2 == 10);
        struct node;
        struct node { char c; } small = {0};
        assert(sizeof small == 1);
    }
    for (int tentative = 9; tentative;) {
        extern int tentative;
        assert(tentative == 0);
        break;
    }
    if (sizeof(enum { LEAF = 7 })) assert(LEAF == 7);
    do sizeof(enum { LEAF = 8 }); while (LEAF != 2);
    assert(LEAF == 2 && hidden == 3);
    _Alignas(64) char aligned = 0;
    assert((unsigned long)&aligned % 64 == 0 && __alignof__(aligned) == 64);
T:
    return 0;
}
