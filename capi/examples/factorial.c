// Builds a factorial that traps on overflow, calls it in the JIT, prints its IR, and writes it to an object.
#include <luffer.h>
#include <stdio.h>
#include <stdlib.h>

enum { TOO_LARGE = 7 };

static void check(LufferError *error) {
    if (!error) return;
    fprintf(stderr, "error: %s\n", luffer_error_message(error));
    exit(1);
}

static void write_factorial(LufferBuilder *b, void *context) {
    LufferValue one = luffer_int(b, LUFFER_I64, 1);
    LufferVariable product = luffer_variable(b, one);
    LufferValue i = luffer_for(b, luffer_int(b, LUFFER_I64, 0), luffer_param(b, 0));
    luffer_at(b, context, 3, 9);
    LufferPair next = luffer_mul_overflow(b, luffer_get(b, product), luffer_add(b, i, one));
    luffer_trap_if(b, next.flag, TOO_LARGE);
    luffer_set(b, product, next.value);
    luffer_end(b);
    luffer_ret(b, LUFFER_VALUES(luffer_get(b, product)));
}

int main(int count, char **arguments) {
    LufferSignature signature = {.parameters = LUFFER_TYPES(LUFFER_I64), .results = LUFFER_TYPES(LUFFER_I64)};
    LufferModule *module;
    LufferSymbol symbol;
    check(luffer_module_new("demo", &module));
    check(luffer_declare(module, "factorial", signature, &symbol));
    check(luffer_define(module, symbol, write_factorial, "demo.x"));

    LufferJit *jit;
    LufferFunction *factorial;
    LufferScalar result;
    check(luffer_jit_new(2, 0, &jit));
    check(luffer_jit_define(jit, module, NULL));
    check(luffer_jit_function(jit, "factorial", signature, &factorial));
    check(luffer_invoke(factorial, LUFFER_SCALARS({.int64 = 10}), &result, 1));
    printf("10! = %ld\n", result.int64);

    LufferTrap trap;
    LufferError *error = luffer_invoke(factorial, LUFFER_SCALARS({.int64 = 21}), &result, 1);
    if (luffer_error_trap(error, &trap)) printf("21! traps with %u at %s:%u\n", trap.code, trap.file, trap.line);
    luffer_free(error);

    LufferBuffer *text, *object;
    check(luffer_to_text(module, &text));
    fputs((const char *)luffer_buffer_data(text), stdout);
    check(luffer_to_object(module, 2, &object));
    if (count > 1) {
        FILE *file = fopen(arguments[1], "wb");
        if (!file || !fwrite(luffer_buffer_data(object), luffer_buffer_size(object), 1, file) || fclose(file)) {
            perror(arguments[1]);
            return 1;
        }
    }

    void *handles[] = {text, object, factorial, jit, module};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) luffer_free(handles[i]);
    return 0;
}
