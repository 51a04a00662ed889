// target: x86_64
/* The convention of Windows in the interpreter and the JIT too. */
#define NAME(name) name
#define OTHER(name) name
#define DESTROY
#define KEEPING(call) call
#include "ms_abi.h"

int main(void) { check(); }
