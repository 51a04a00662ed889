// What a virtual machine asks of the JIT.
#include "check.h"

static LufferJit *new_jit(uint32_t flags) {
    LufferJit *jit;
    OK(luffer_jit_new(2, flags, &jit));
    return jit;
}

// Defines `f` in a module of its own, and gives the error of loading it.
static LufferError *define(LufferJit *jit, void (*body)(LufferBuilder *, void *)) {
    OK(luffer_module_new("machines", &module));
    OK(luffer_define(module, declare("f", UNARY), body, NULL));
    LufferError *error = luffer_jit_define(jit, module, NULL);
    TRUE(luffer_free(module));
    return error;
}

static LufferScalar result;

static LufferError *call(LufferJit *jit, int64_t argument) {
    LufferFunction *f;
    OK(luffer_jit_function(jit, "f", UNARY, &f));
    LufferError *error = luffer_invoke(f, LUFFER_SCALARS({.int64 = argument}), &result, 1);
    TRUE(luffer_free(f));
    return error;
}

static int64_t refuse_small(int64_t x) {
    if (x < 2) luffer_raise_trap(9, x ? "too small" : NULL);
    return x;
}

BODY(checked_load) {
    luffer_at_position(b, 30);
    LufferValue address = luffer_convert(b, luffer_call(b, declare("refuse_small", UNARY), LUFFER_VALUES(X)), LUFFER_PTR);
    luffer_at_position(b, 40);
    RETURN(luffer_load_with(b, LUFFER_I64, address, (LufferAccess){.flags = LUFFER_MAY_TRAP}));
}

static void traps(void) {
    LufferJit *jit = new_jit(0);
    LufferTrapOrigin origin;
    OK(luffer_jit_add_symbol(jit, "refuse_small", (const void *)refuse_small));
    OK(define(jit, checked_load));
    FAILS("trap (code 9) in `f` at position 30", call(jit, 0));
    FAILS("at position 30: too small", call(jit, 1));
    LufferError *error = call(jit, 24);
    TRUE(luffer_error_trap_origin(error, &origin) && luffer_free(error) && origin.program_counter);
    TRUE(origin.has_position && origin.position == 40 && origin.has_fault_address && origin.fault_address == 24);
    TRUE(luffer_free(jit));
}

BODY(absolute) { RETURN(luffer_call(b, declare("labs", UNARY), LUFFER_VALUES(X))); }

static void hidden_symbols(void) {
    LufferJit *jit = new_jit(LUFFER_JIT_NO_PROCESS_SYMBOLS);
    FAILS("undefined symbol `labs`", define(jit, absolute));
    TRUE(luffer_free(jit));
}

static int64_t interpret(uint32_t number, const int64_t *words, int64_t count) { return number + words[count - 1]; }

BODY(speculative) {
    LufferSignature handler = {LUFFER_TYPES(LUFFER_I32, LUFFER_PTR, LUFFER_I64), LUFFER_TYPES(LUFFER_I64), 0};
    luffer_guard(b, luffer_lt(b, X, INT(10)), declare("interpret", handler), 500, LUFFER_VALUES(INT(1), X));
    RETURN(X);
}

static void guards(void) {
    LufferJit *jit = new_jit(0);
    OK(luffer_jit_add_symbol(jit, "interpret", (const void *)interpret));
    OK(define(jit, speculative));
    TRUE(!call(jit, 9) && result.int64 == 9 && !call(jit, 10) && result.int64 == 510 && luffer_free(jit));
}

BODY(recursive) {
    luffer_if(b, luffer_eq(b, X, INT(0))), RETURN(X), luffer_end(b);
    RETURN(luffer_add(b, X, luffer_call(b, declare("f", UNARY), LUFFER_VALUES(luffer_sub(b, X, INT(1))))));
}

static void limits(void) {
    LufferJit *jit, *plain = new_jit(0);
    FAILS("not made interruptible", luffer_jit_interrupt(plain));
    OK(luffer_jit_new_limited(2, LUFFER_JIT_INTERRUPTIBLE, 100000, &jit));
    OK(define(jit, recursive));
    FAILS("stack overflow", call(jit, 20000));
    OK(luffer_jit_interrupt(jit));
    FAILS("interrupted", call(jit, 100));
    OK(luffer_jit_clear_interrupt(jit));
    TRUE(!call(jit, 100) && result.int64 == 5050 && luffer_free(jit) && luffer_free(plain));
}

BODY(promising) { RETURN(luffer_promise(b, luffer_add(b, X, INT(1)), LUFFER_NO_SIGNED_WRAP)); }

static void sanitizers(void) {
    LufferJit *jit = new_jit(0);
    OK(luffer_module_new("machines", &module));
    OK(luffer_define(module, declare("f", UNARY), promising, NULL));
    FAILS("'-fsanitize=thread'", luffer_sanitize(module, "-fsanitize=thread"));
    OK(luffer_sanitize(module, "-fsanitize=undefined -fsanitize-trap"));
    OK(luffer_jit_define(jit, module, NULL));
    FAILS("undefined behaviour", call(jit, INT64_MAX));
    TRUE(!call(jit, 1) && result.int64 == 2);
    OK(luffer_sanitize(module, "-fsanitize=address"));
    FAILS("not supported in the JIT", luffer_jit_define(jit, module, NULL));
    TRUE(luffer_free(module) && luffer_free(jit));
}

int main(void) {
    sanitizers();
    limits();
    guards();
    traps();
    hidden_symbols();
}
