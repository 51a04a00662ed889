#include <stdio.h>

long evaluate(const char *formula);

int main(void) { printf("%ld %ld\n", evaluate("23+7*    "), evaluate("99*9*9*9*")); }
