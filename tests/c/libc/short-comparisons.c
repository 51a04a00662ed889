// Library calls that become loads or products give what the library gives, and read no further.
// skip: interpreter, because it maps a page that cannot be read
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(truth) ((truth) ? (void)0 : exit(__LINE__))

static int (*volatile library_strncmp)(const char *, const char *, size_t) = strncmp;
static double (*volatile library_pow)(double, double) = pow;

#define MEMORY(size) \
    for (int at = 0; at <= size; at++) { \
        char *left = memset(end - size, 'x', size), right[size + 1]; \
        memset(right, 'x', size); \
        right[at] ^= 0x80; \
        CHECK(!memcmp(left, right, size) == (at == size)); \
        CHECK((memcmp(right, left, size) != 0) + (at == size) == 1); \
        if (at + 1 < size) left[at + 1] = 0xff; \
        CHECK((memcmp(left, right, size) < 0) == (at < size) && (memcmp(right, left, size) > 0) == (at < size)); \
    }

#define STRING(literal) \
    CHECK((strcmp(text, literal) == 0) == !library_strncmp(text, literal, 99)); \
    CHECK(!strcmp(literal, text) == !library_strncmp(text, literal, 99)); \
    CHECK(!strncmp(text, literal, 0) && !strncmp(text, literal, 2) == !library_strncmp(text, literal, 2)); \
    CHECK(!strncmp(text, literal, 3) == !library_strncmp(text, literal, 3));

static void check_strings(char *end) {
    const char *texts[] = {"", "a", "ab", "abc", "abcd", "b", "aa", "\xff", "a\xff"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *text = strcpy(end - strlen(texts[i]) - 1, texts[i]), *walker = text;
        STRING("") STRING("a") STRING("ab") STRING("abc") STRING("a\0b") STRING("a\xff")
        CHECK((strlen(walker++) == 0) == (i == 0) && walker == text + 1);
    }
}

static void check_squares(void) {
    static volatile double bases[] = {0, -0.0, 3, -1.5, 1e200, 1e-200, INFINITY};
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        errno = 0;
        double expected = library_pow(bases[i], 2);
        int expected_errno = errno;
        errno = 0;
        CHECK(pow(bases[i], 2) == expected && errno == expected_errno);
    }
    CHECK(isnan(pow(bases[0] * bases[6], 2)) && powf(bases[2], 2) == 9);
}

int has_magic(const char *bytes) { return memcmp(bytes, "\177ELF", 4) == 0; }

int main(void) {
    char *end = (char *)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096;
    CHECK(!mprotect(end, 4096, PROT_NONE));
    MEMORY(1) MEMORY(2) MEMORY(3) MEMORY(4) MEMORY(7) MEMORY(8) MEMORY(11) MEMORY(16) MEMORY(31) MEMORY(32) MEMORY(33)
    check_strings(end);
    check_squares();
    return 0;
}

// assembly: O2
// function: has_magic
// check: cmpl $0x464C457F,(%rdi)
