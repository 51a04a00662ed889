// What nothing reaches is never lowered or declared.
// passes: none
// check: wanted
// forbid: spare
// forbid: printf
// forbid: missing
#include <stdio.h>

void missing(void);
static int spare_table[100] = {1};
static int spare(void) { return printf("%d", spare_table[0]); }
static int wanted(void) { return 0; }

int main(void) {
    if (sizeof(int) == 2) missing();
    return wanted() + (0 && spare());
    missing();
}
