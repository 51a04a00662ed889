#pragma GCC optimize("O2")
#define NAME(name) their_##name
#define OTHER(name) our_##name
#define DESTROY __asm__ volatile("xor %%esi, %%esi; xor %%edi, %%edi; xorps %%xmm6, %%xmm6; xorps %%xmm15, %%xmm15" ::: "rsi", "rdi", "xmm6", "xmm15")
#define KEEPING(call) \
    register long a __asm__("rsi") = 1, b __asm__("rdi") = 2; \
    register double x __asm__("xmm6") = 3, y __asm__("xmm15") = 4; \
    __asm__ volatile("" : "+r"(a), "+r"(b), "+x"(x), "+x"(y)); \
    call; \
    __asm__ volatile("" : "+r"(a), "+r"(b), "+x"(x), "+x"(y)); \
    if (a != 1 || b != 2 || x != 3 || y != 4) abort()
#include "ms_abi.h"
