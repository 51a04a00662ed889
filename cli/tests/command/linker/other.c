#include <stdio.h>

int common[100];
int chosen(void) { return 2; }
const char *text(void) { return "one text"; }
__attribute__((section("table"), used)) static const int entry = 30;
__attribute__((constructor(200))) static void second(void) { puts("constructor 200"); }
__attribute__((destructor(200))) static void last(void) { puts("destructor 200"); }
