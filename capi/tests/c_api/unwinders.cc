// A C++ exception and a thread's exit each pass through a generated cleanup, whichever unwinder they come by.
#include "check.h"
#include <pthread.h>

static const char TEXT[] = "luffer 2\nmodule \"cleanup\"\n"
                           "function @leave (i64)\nfunction @note ()\nfunction @_Unwind_Resume (ptr) no_return\n"
                           "function @guarded (i64) {\nentry(%how: i64):\n"
                           "%unwound: bool, %exception: ptr, %selector: i32 = try_call @leave(%how)\n"
                           "branch %unwound, cleanup, done\n"
                           "cleanup:\ncall @note()\ncall @_Unwind_Resume(%exception)\nunreachable\n"
                           "done:\nreturn\n}\n";
static int cleanups;
static void *guarded;

static void note() { cleanups++; }

static void leave(long how) {
    if (how) throw how;
    pthread_exit(NULL);
}

static void *exits(void *) {
    ((void (*)(long))guarded)(0);
    return guarded;
}

int main() {
    LufferJit *jit;
    LufferCode *code;
    OK(luffer_from_text("cleanup.lir", TEXT, &module));
    OK(luffer_jit_new(2, 0, &jit));
    OK(luffer_jit_add_symbol(jit, "leave", (void *)leave));
    OK(luffer_jit_add_symbol(jit, "note", (void *)note));
    OK(luffer_jit_load(jit, module, &code));
    OK(luffer_code_address(code, "guarded", &guarded));
    long caught = 0;
    try {
        ((void (*)(long))guarded)(7);
    } catch (long value) {
        caught = value;
    }
    TRUE(caught == 7 && cleanups == 1);
    pthread_t thread;
    void *result;
    TRUE(!pthread_create(&thread, NULL, exits, NULL) && !pthread_join(thread, &result));
    TRUE(!result && cleanups == 2);
}
