/* Steps through a function's first call, which the loader binds, and walks the stack at each instruction. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

enum { TRAP_FLAG = 0x100, JUMP_THROUGH_SLOT = 0x25ff };

extern char __executable_start[], etext[];
static void *outermost;
static volatile int is_stepping = 1, lost, in_stubs;

static void step(int number, siginfo_t *details, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
    char *place = (char *)registers[REG_RIP];
    if (place < __executable_start || place >= etext) return;
    void *frames[32];
    lost += frames[backtrace(frames, 32) - 1] != outermost;
    in_stubs |= *(unsigned short *)place == JUMP_THROUGH_SLOT;
}

int main(void) {
    void *frames[32];
    outermost = frames[backtrace(frames, 32) - 1];
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, 0);
    raise(SIGTRAP);
    getppid();
    is_stepping = 0;
    printf("%d lost, in stubs %d\n", lost, in_stubs);
}
