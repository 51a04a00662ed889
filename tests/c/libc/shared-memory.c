// The program and libc use each other's memory, aggregates and argument lists.
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static int format(char *to, const char *pattern, ...) {
    va_list list;
    va_start(list, pattern);
    int length = vsnprintf(to, 64, pattern, list);
    va_end(list);
    return length;
}

int main(int argc, char **argv) {
    char text[64];
    assert(format(text, "%d %s %.1f %.1Lf", -1, "two", 3.0, 4.0L) == 14 && !strcmp(text, "-1 two 3.0 4.0"));
    ldiv_t parts = ldiv(17, 5);
    assert(parts.quot == 3 && parts.rem == 2 && isdigit(text[1]) && argv[argc] == 0);
    assert(strtol("99999999999999999999", 0, 10) > 0 && errno == ERANGE);

    // getline reallocates a block that the program allocated, and the program resizes one that libc did.
    static char lines[5000];
    memset(lines, 'x', sizeof lines - 1);
    FILE *stream = fmemopen(lines, sizeof lines - 1, "r");
    size_t size = 2;
    char *line = malloc(size), *copy = realloc(strdup("abc"), 100);
    assert(getline(&line, &size, stream) == sizeof lines - 1 && line[4000] == 'x' && copy[2] == 'c');
    free(line), free(copy), fclose(stream);

    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[4095] = 1;
    return munmap(page, 4096);
}
