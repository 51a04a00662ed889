// Each mistake is an error that names its cause, and leaves things usable.
#include "check.h"

static LufferBuilder *old_builder;
static LufferValue old_value;

BODY(identity) { old_builder = b, RETURN(old_value = X); }
BODY(mixed) {
    RETURN(luffer_add(b, X, luffer_float(b, LUFFER_F64, 1)));
    FAILS("`luffer_add`", luffer_builder_error(b));
}
BODY(foreign_value) { RETURN(X), RETURN(old_value); }
BODY(zero_value) { luffer_ret(b, LUFFER_VALUES((LufferValue){0})); }
BODY(null_list) { luffer_ret(b, (LufferValues){NULL, 1}); }
BODY(bad_type) { luffer_slot(b, 40); }
BODY(bad_symbol) { luffer_address(b, (LufferSymbol){99}); }
static LufferSymbol other_symbol;
static LufferType other_type;
BODY(foreign_symbol) { luffer_address(b, other_symbol); }
BODY(foreign_type) { luffer_slot(b, other_type); }
BODY(bad_ordering) { luffer_fence(b, 5); }
BODY(no_terminator) { INT(1); }
BODY(no_end) { luffer_loop(b), RETURN(X); }
BODY(extra_end) { luffer_end(b); }
BODY(stray_break) { luffer_break(b); }
BODY(two_elses) { luffer_if(b, luffer_bool(b, true)), luffer_else(b), luffer_else(b); }
BODY(outer_inside_inner) { luffer_null(context), RETURN(X); }
BODY(nested) { OK(luffer_define(module, declare("inner", UNARY), outer_inside_inner, b)), RETURN(X); }

BODY(freeing) {
    LufferBuffer *buffer;
    FAILS("inside `luffer_define`", luffer_to_text(module, &buffer));
    TRUE(luffer_free(module));
    RETURN(X);
}

static void builders(void) {
    OK(luffer_define(module, declare("identity", UNARY), identity, NULL));
    FAILS("already defined", luffer_define(module, declare("identity", UNARY), identity, NULL));
    TRUE(luffer_null(old_builder).id == 0 && luffer_null(NULL).id == 0);
    FAILS("not a builder", luffer_builder_error(old_builder));
    LufferSymbol f = declare("f", UNARY);
#define REFUSED(body, wanted) FAILS(wanted, luffer_define(module, f, body, NULL))
    REFUSED(NULL, "`body` is null");
    REFUSED(mixed, "in function `f`: `luffer_add`: expected operands (i64, i64), found (i64, f64)");
    REFUSED(foreign_value, "`luffer_ret`: expected a value of this function");
    REFUSED(zero_value, "expected a value of this function");
    REFUSED(null_list, "no list of 1 items");
    REFUSED(bad_type, "no type 40");
    REFUSED(bad_symbol, "not in this module");
    LufferModule *other;
    LufferType own_type;
    OK(luffer_module_new("other", &other));
    OK(luffer_declare(other, "f", UNARY, &other_symbol));
    OK(luffer_array_of(other, LUFFER_I64, 9, &other_type));
    OK(luffer_array_of(module, LUFFER_I8, 1, &own_type));
    REFUSED(foreign_symbol, "not in this module");
    REFUSED(foreign_type, "no type");
    TRUE(luffer_free(other));
    REFUSED(bad_ordering, "no ordering 5");
    REFUSED(no_terminator, "terminator");
    REFUSED(no_end, "`luffer_end` is missing");
    REFUSED(extra_end, "nothing is open");
    REFUSED(stray_break, "inside `luffer_loop`");
    REFUSED(two_elses, "there is one already");
    REFUSED(nested, "an inner `luffer_define`");
    OK(luffer_define(module, f, identity, NULL));
}

static void declarations(void) {
    LufferSymbol symbol;
    LufferModule *other;
    FAILS("`module` is null", luffer_declare(NULL, "g", UNARY, &symbol));
    FAILS("`name` is null", luffer_declare(module, NULL, UNARY, &symbol));
    FAILS("not UTF-8", luffer_declare(module, "\xff", UNARY, &symbol));
    FAILS("`result` is null", luffer_declare(module, "g", UNARY, NULL));
    FAILS("0x20 mean nothing", luffer_declare(module, "g", (LufferSignature){.flags = 32}, &symbol));
    LufferSignature both = {.flags = LUFFER_TAIL | LUFFER_RESULT_FIRST};
    FAILS("more than one convention", luffer_declare(module, "g", both, &symbol));
    FAILS("is not a type of", luffer_declare(module, "g", (LufferSignature){.results = LUFFER_TYPES(99)}, &symbol));
    LufferGlobal global = {.ty = LUFFER_I8, .bytes = LUFFER_LIST(uint8_t, 1, 2)};
    FAILS("at most 1 bytes", luffer_global(module, "g", global, &symbol));
    global = (LufferGlobal){.ty = LUFFER_PTR, .pointers = LUFFER_LIST(LufferPointer, {1, {0}, 0})};
    FAILS("past the global's end", luffer_global(module, "g", global, &symbol));
    FAILS("no `g`", luffer_lookup(module, "g", &symbol));
    FAILS("no symbol 99", luffer_mark(module, (LufferSymbol){99}, LUFFER_KEEP));
    FAILS("a.lir:2:1", luffer_from_text("a.lir", "luffer 1\nnonsense\n", &other));
}

static void jits(void) {
    LufferJit *jit;
    LufferCode *code;
    LufferFunction *function;
    LufferScalar result;
    FAILS("no optimisation level 3", luffer_jit_new(3, 0, &jit));
    OK(luffer_jit_new(0, 0, &jit));
    FAILS("`jit` is a handle of another kind", luffer_jit_load((LufferJit *)module, module, &code));
    FAILS("undefined symbol `absent`", luffer_jit_function(jit, "absent", UNARY, &function));
    FAILS("cannot open", luffer_jit_add_library(jit, "./absent.so"));
    OK(luffer_jit_load(jit, module, &code));
    FAILS("`f` is a function (i64) -> (i64)", luffer_jit_function(jit, "f", (LufferSignature){0}, &function));
    OK(luffer_jit_function(jit, "f", UNARY, &function));
    TRUE(luffer_free(code) && luffer_free(jit) && !luffer_free(jit) && !luffer_free(NULL));
    FAILS("`jit` is not a live handle", luffer_jit_load(jit, module, &code));
    FAILS("found 0 and room for 1", luffer_invoke(function, (LufferScalars){0}, &result, 1));
    FAILS("found 1 and room for 0", luffer_invoke(function, LUFFER_SCALARS({.int64 = 4}), NULL, 1));
    OK(luffer_invoke(function, LUFFER_SCALARS({.int64 = 4}), &result, 1));
    TRUE(result.int64 == 4 && luffer_free(function));
    FAILS("not a live handle", luffer_invoke(function, LUFFER_SCALARS({.int64 = 4}), &result, 1));
    TRUE(!luffer_buffer_data(NULL) && !luffer_error_trap(NULL, NULL) && luffer_error_message(NULL));
}

int main(void) {
    OK(luffer_module_new("misuse", &module));
    builders(), declarations(), jits();
    OK(luffer_define(module, declare("last", UNARY), freeing, NULL));
    FAILS("not a live handle", luffer_optimize(module, 2));
    return 0;
}
