// target: x86_64
/* Calls both ways between gcc's code and ours in the convention of Windows. */
#define NAME(name) our_##name
#define OTHER(name) their_##name
#define DESTROY __asm__ volatile("xor %%esi, %%esi; xor %%edi, %%edi; xorps %%xmm6, %%xmm6; xorps %%xmm15, %%xmm15" ::: "rsi", "rdi", "xmm6", "xmm15")
#define KEEPING(call) call
#include "ms_abi.h"

void their_check(void);

int main(void) {
    our_check();
    their_check();
}
