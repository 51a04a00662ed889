// Descriptions for debuggers reach the module and outlast its passes, and wrong ones are refused.
#include "check.h"

static LufferDebugId word;

#define ITEM(KIND, NAME) ((LufferDebugItem){.kind = LUFFER_DEBUG_##KIND, .name = NAME, .type = word, .file = "a.x", .line = 1})

BODY(triple) {
    luffer_describe_function(b, ITEM(FUNCTION, "triple"));
    LufferVariable x = luffer_variable(b, X);
    luffer_describe_variable(b, ITEM(PARAMETER, "x"), x);
    luffer_enter_scope(b);
    luffer_at(b, "a.x", 2, 1);
    LufferValue cell = luffer_slot(b, LUFFER_I64);
    luffer_describe_memory(b, ITEM(VARIABLE, "cell"), cell);
    luffer_store(b, cell, luffer_mul(b, luffer_get(b, x), INT(3)));
    RETURN(luffer_load(b, LUFFER_I64, cell));
    luffer_leave_scope(b);
}

BODY(unopened) { luffer_enter_scope(b); }

int main(void) {
    OK(luffer_module_new("a.x", &module));
    OK(luffer_set_debug_language(module, 0x1c));
    OK(luffer_describe(module, (LufferDebugItem){.kind = LUFFER_DEBUG_SIGNED, .name = "Word", .size = 8}, &word));
    OK(luffer_define(module, declare("triple", UNARY), triple, NULL));

    LufferDebugId refused;
    LufferSymbol other = declare("other", UNARY);
    FAILS("needs a size", luffer_describe(module, (LufferDebugItem){.kind = LUFFER_DEBUG_FLOAT}, &refused));
    FAILS("no kind of description", luffer_describe(module, (LufferDebugItem){.kind = 99}, &refused));
    FAILS("no earlier item", luffer_describe(module, (LufferDebugItem){.kind = LUFFER_DEBUG_POINTER, .type = 99}, &refused));
    FAILS("cannot be a variable", luffer_describe_global(module, other, ITEM(VARIABLE, "other")));
    FAILS("describe_function", luffer_define(module, other, unopened, NULL));

    LufferBuffer *buffer;
    OK(luffer_optimize(module, 2));
    OK(luffer_to_text(module, &buffer));
    const char *text = (const char *)luffer_buffer_data(buffer), *first = strstr(text, "= bind");
    TRUE(strstr(text, "language 0x1c") && first && strstr(first + 1, "= bind"));
}
