// Plants an illegal instruction at each word of the section `probed` in turn, and unwinds from there if it is reached.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unwind.h>

extern uint32_t __start_probed[], __stop_probed[];
extern char returned[];
void run(void);
uintptr_t stack_pointer;

// Calls `all_frames` with each callee-saved register holding its own number.
asm(".pushsection .text; .globl returned; run: .cfi_startproc; .cfi_undefined 30; sub sp, sp, #160\n"
    ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30; str x\\n, [sp, #8 * (\\n - 19)]; mov x\\n, #\\n; .endr\n"
    ".irp n, 8,9,10,11,12,13,14,15; str d\\n, [sp, #8 * (\\n + 4)]; mov x0, #64 + \\n; fmov d\\n, x0; .endr\n"
    "mov x1, sp; adrp x0, stack_pointer; str x1, [x0, :lo12:stack_pointer]; bl all_frames\n"
    "returned:\n"
    ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30; ldr x\\n, [sp, #8 * (\\n - 19)]; .endr\n"
    ".irp n, 8,9,10,11,12,13,14,15; ldr d\\n, [sp, #8 * (\\n + 4)]; .endr\n"
    "add sp, sp, #160; ret; .cfi_endproc; .popsection");

long keep(void *pointer, long number) { return number + !pointer; }

static uint32_t *planted, original;
static int reached, wrong;

static void put(uint32_t word) {
    *planted = word;
    __builtin___clear_cache((char *)planted, (char *)(planted + 1));
}

static _Unwind_Reason_Code check(struct _Unwind_Context *context, void *is_right) {
    if (_Unwind_GetIP(context) != (uintptr_t)returned) return _URC_NO_REASON;
    int holds = _Unwind_GetCFA(context) == stack_pointer;
    for (int number = 19; number < 80; number = number == 29 ? 72 : number + 1)
        holds &= _Unwind_GetGR(context, number) == number;
    *(int *)is_right = holds;
    return _URC_END_OF_STACK;
}

static void stopped(int signal) {
    int is_right = 0;
    put(original);
    _Unwind_Backtrace(check, &is_right);
    reached++;
    if (!is_right) wrong = printf("wrong at %#tx\n", 4 * (planted - __start_probed));
}

int main(void) {
    char *page = (char *)((uintptr_t)__start_probed & -4096);
    if (mprotect(page, (char *)__stop_probed - page, PROT_READ | PROT_WRITE | PROT_EXEC)) return 2;
    signal(SIGILL, stopped);
    for (planted = __start_probed; planted < __stop_probed; planted++) {
        original = *planted;
        put(0);
        run();
        put(original);
    }
    printf("%d of %td\n", reached, __stop_probed - __start_probed);
    return wrong || reached < (__stop_probed - __start_probed) * 9 / 10;
}
