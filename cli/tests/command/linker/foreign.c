/* What Luffer's objects may have through assembly and attributes, here by gcc. Each half is a file of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int one(void) { return 1; }
static int (*resolve(void))(void) { return one; }

#ifdef LIBRARY
int exported(void) __attribute__((ifunc("resolve")));
int old(void) { return 10; }
int new(void) { return 20; }
__asm__(".symver old, versioned@OLD\n.symver new, versioned@@NEW");
void *library_view(void) { return exported; }
#else
static int own(void) __attribute__((ifunc("resolve")));
int exported(void), versioned(void), first_version(void);
void *library_view(void);
__asm__(".symver first_version, versioned@OLD");
int (*volatile pointer)(void) = own;
extern char **environ;

int main(void) {
    setenv("LINKED", "yes", 1);
    char **last = environ;
    while (last[1]) last++;
    fprintf(stdout, "%d %d %d %d ", own() + pointer() + exported(), versioned(), first_version(), pointer == own);
    printf("%d %s\n", library_view() == exported, *last);
}
#endif
