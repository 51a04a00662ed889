// The loops that `memset` and `memcpy` are made of must not become calls of them.
// flags: -ffreestanding
typedef __SIZE_TYPE__ size_t;

__attribute__((noinline)) static void fill(char *to, char byte, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = byte;
}

__attribute__((noinline)) static void copy(char *restrict to, const char *restrict from, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = from[i];
}

void *memset(void *to, int byte, size_t size) { return fill(to, byte, size), to; }
void *memcpy(void *restrict to, const void *restrict from, size_t size) { return copy(to, from, size), to; }

int main(void) {
    char first[300], second[300];
    volatile size_t size = sizeof first;
    memcpy(second, memset(first, 7, size), size);
    return second[299] != 7;
}
