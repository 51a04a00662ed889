#include <stdio.h>
#include <stdlib.h>

static _Thread_local int calls = 40;
int never_defined(void);

static void unloaded(void) { puts("plug-in's atexit"); }
int enter(int never) { return atexit(unloaded) + (never ? never_defined() : ++calls); }
