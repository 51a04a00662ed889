// What the test programs share. Each exits with 0, or says which line failed.
#include <luffer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int line, LufferError *error, const char *wanted) {
    const char *found = error ? luffer_error_message(error) : "no error";
    if (wanted ? !error || !strstr(found, wanted) : error != NULL) {
        fprintf(stderr, "line %d: expected %s, found %s\n", line, wanted ? wanted : "no error", found);
        exit(1);
    }
    luffer_free(error);
}

#define OK(...) expect(__LINE__, (__VA_ARGS__), NULL)
#define FAILS(wanted, ...) expect(__LINE__, (__VA_ARGS__), wanted)
#define TRUE(...) ((__VA_ARGS__) ? (void)0 : (fprintf(stderr, "line %d is false\n", __LINE__), exit(1)))
#define INT(value) luffer_int(b, LUFFER_I64, value)
#define RETURN(...) luffer_ret(b, LUFFER_VALUES(__VA_ARGS__))
#define BODY(name) static void name(LufferBuilder *b, __attribute__((unused)) void *context)
#define X luffer_param(b, 0)

static const LufferType WORD[] = {LUFFER_I64};
static const LufferSignature UNARY = {{WORD, 1}, {WORD, 1}, 0};
static LufferModule *module;

static LufferSymbol declare(const char *name, LufferSignature signature) {
    LufferSymbol symbol;
    OK(luffer_declare(module, name, signature, &symbol));
    return symbol;
}
