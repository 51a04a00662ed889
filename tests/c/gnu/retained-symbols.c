// What is marked `retain` outlives the linker's collection of sections.
// flags: -Wl,--gc-sections
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <string.h>

__attribute__((used, retain, section(".tags"))) static const char placed[] = "tag number 1";
__attribute__((used, retain)) static char plain[] = "tag number 2";

int main(void) {
    static char image[1 << 20];
    size_t size = fread(image, 1, sizeof image, fopen("/proc/self/exe", "rb"));
    for (int number = 1; number <= 2; number++) {
        char tag[32];
        assert(memmem(image, size, tag, sprintf(tag, "tag number %d", number)));
    }
}
