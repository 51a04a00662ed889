#include <stdio.h>
#include <stdlib.h>

_Thread_local int general = 10;
static _Thread_local int local __attribute__((tls_model("local-dynamic"))) = 20;
_Thread_local int initial __attribute__((tls_model("initial-exec")));
int shared_data = 7;
int from_program(void);

__attribute__((noinline, weak)) int replaced(void) { return 1; }
__attribute__((visibility("hidden"))) int hidden(void) { return 5; }
int library_sum(void) { return ++general + ++local + ++initial + replaced() + hidden() + from_program(); }
void *library_view(void) { return (void *)library_sum; }

static void at_exit(void) { puts("library's atexit"); }
__attribute__((constructor)) static void start(void) { puts("library's constructor"), atexit(at_exit); }
