// Each line that starts with CASE is a wrong access. Its comment has words of the report. The argument picks a line.
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define CASE if (line == __LINE__)
#define APART __attribute__((noinline))

typedef int lanes __attribute__((vector_size(16), aligned(1)));
struct big { long words[12]; };
struct odd { char bytes[3]; };
volatile long sink;
volatile int one = 1, ten = 10;
int table[10];
static const char letters[] = "abcdefghi";
static void *volatile kept;

APART static void *heap(size_t size) { return kept = calloc(1, size); }
APART static void *freed(size_t size) { free(heap(size)); return kept; }
APART static void keep_local(void) { int gone = 1; kept = &gone; }
static int *inlined_local(void) { int small = one, *address = &small; return address; }
APART long first(struct big by_value) { return by_value.words[0]; }
APART long second(struct odd by_value) { return by_value.bytes[1]; }

int main(int count, char **words) {
    int line = atoi(words[1]), n = ten;
    CASE sink = ((int *)heap(40))[n]; // heap-buffer-overflow; READ of size 4
    CASE ((char *)heap(10))[n] = 1; // heap-buffer-overflow; WRITE of size 1
    CASE sink = ((long *)heap(16))[-one]; // heap-buffer-overflow; READ of size 8
    CASE sink = *(short *)freed(2); // heap-use-after-free; READ of size 2
    CASE { int *p = heap(4); sink = *p; free(p); sink = *p; } // heap-use-after-free
    CASE { long word; memcpy(&word, (char *)heap(16) + n, 8); sink = word; } // heap-buffer-overflow
    CASE { int *p = heap(4); p[0] = 0, p[1] = 0; } // heap-buffer-overflow; WRITE of size 4
    CASE { int local[10]; local[n] = 1; } // stack-buffer-overflow; 'local'
    CASE { char fixed[10] = ""; sink = fixed[10]; } // stack-buffer-overflow; 'fixed'
    CASE { char wide[5000]; kept = wide; wide[4990 + n] = 1; } // stack-buffer-overflow; 'wide'
    CASE { int *p; { int inner = 1; p = &inner; } sink = *p; } // stack-use-after-scope; 'inner'
    CASE { int *p = 0; for (int i = 0; i < n; i++) { int each = i; p = &each; } *p = 1; } // stack-use-after-scope
    CASE sink = *inlined_local(); // stack-use-after-; 'small'
    CASE { keep_local(); sink = *(int *)kept; } // stack-use-after-return; 'gone'
    CASE { char varying[n]; varying[n] = 1; } // dynamic-stack-buffer-overflow
    CASE { char *p = __builtin_alloca(n); sink = p[-one]; } // dynamic-stack-buffer-overflow
    CASE table[n] = 1; // global-buffer-overflow; 'table'
    CASE sink = letters[10]; // global-buffer-overflow; 'letters'
    CASE { int first; char *bytes = (char *)&first; first = n; sink = bytes[4]; } // stack-buffer-overflow; 'first'
    CASE sink = letters[n]; // global-buffer-overflow; 'letters'
    CASE sink = "literal"[n]; // global-buffer-overflow; <string literal>
    CASE memset(heap(9), 0, n); // heap-buffer-overflow; WRITE of size 10
    CASE { char *p = heap(32); memcpy(p, p + 5, n); } // memcpy-param-overlap
    CASE memcpy(heap(64), heap(39), 40); // heap-buffer-overflow; READ of size 40
    CASE *(struct big *)heap(96) = *(struct big *)heap(88); // heap-buffer-overflow
    CASE sink = first(*(struct big *)freed(96)); // heap-use-after-free
    CASE sink = second(*(struct odd *)heap(2)); // heap-buffer-overflow
    CASE atomic_fetch_add((atomic_int *)freed(4), 1); // heap-use-after-free; WRITE of size 4
    CASE *(lanes *)((char *)heap(24) + n) = (lanes){n}; // heap-buffer-overflow; WRITE of size 16
    CASE { int *p = heap(396); for (int i = 0; i < 10 * n; i++) p[i] = i * n; } // heap-buffer-overflow
    CASE { char *p = heap(99), *q = p + 1000; int i = 0; while (i < q - p && p[i] != one) i++; sink = i; } // heap-buffer-overflow
    CASE { char *p = heap(32); ASAN_POISON_MEMORY_REGION(p + 8, 8); sink = p[n]; } // use-after-poison
    return 0;
}
