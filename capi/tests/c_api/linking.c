/* Makes a shared library, and an executable of two modules that uses it. The arguments are their paths. */
#include <luffer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static LufferModule *adder(const char *name, const char *callee, int number) {
    char text[300];
    snprintf(text, sizeof text,
             "luffer 2\nfunction @%s () -> (i32)\nfunction @%s () -> (i32) {\nstart:\n"
             "%%got: i32 = call @%s()\n%%sum: i32 = add %%got, i32 %d\nreturn %%sum\n}\n",
             callee, name, callee, number);
    LufferModule *module;
    LufferError *error = luffer_from_text(name, text, &module);
    if (error) fputs(luffer_error_message(error), stderr), exit(1);
    return module;
}

int main(int count, char **paths) {
    if (count != 3) return 2;
    LufferModules base = LUFFER_MODULES(adder("base", "sched_yield", 30));
    LufferModules program = LUFFER_MODULES(adder("main", "middle", 2), adder("middle", "base", 10));
    LufferError *error = luffer_to_executable(program, 2, (LufferTexts){0}, paths[2]);
    puts(error ? luffer_error_message(error) : "linked");
    if ((error = luffer_to_shared_library(base, 0, (LufferTexts){0}, paths[1])) ||
        (error = luffer_to_executable(program, 2, LUFFER_TEXTS(paths[1]), paths[2])))
        puts(luffer_error_message(error));
    printf("%d\n", WEXITSTATUS(system(paths[2])));
}
