// A fault that only two exact numbers and a word lead to.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint32_t magic, kind;
    if (size < 12) return 0;
    memcpy(&magic, data, 4), memcpy(&kind, data + 4, 4);
    if (magic != 0x7c3e91d5 || memcmp(data + 8, "luff", 4) != 0) return 0;
    switch (kind) {
    case 0x100: return abs(data[0]) & 0;
    case 0x5ad0beef: return *(volatile uint8_t *)(data + size);
    case 0x70000001: srand(kind);
    }
    return 0;
}
