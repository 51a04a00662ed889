// flags: -ftrivial-auto-var-init=pattern -w
/* A local with no initialiser has the pattern each time that its declaration is reached, wherever it lives. */
#include <stdlib.h>
#include <string.h>

typedef int wide __attribute__((vector_size(32)));

__attribute__((noinline)) static void check_and_spoil(void *memory, size_t size) {
    for (size_t index = 0; index < size; index++)
        if (((unsigned char *)memory)[index] != 0xfe) abort();
    memset(memory, 1, size);
}

int main(int count, char **words) {
    for (int round = 0; round < 3; round++) {
        unsigned number;
        _Bool flag;
        wide lanes;
        struct { char small; long large; } padded;
        char varying[count + round];
        if (number != 0xfefefefe || flag || lanes[7] != (int)0xfefefefe) abort();
        number = flag = lanes[7] = 1;
        check_and_spoil(&padded, sizeof padded);
        check_and_spoil(varying, sizeof varying);
        check_and_spoil(__builtin_alloca(40), 40);
    }
}
