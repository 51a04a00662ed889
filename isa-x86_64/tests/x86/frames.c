/* Calls the functions of frames.lir with the trap flag set and marks in the callee-saved registers. At every step
   the unwinder must find the caller with its marks, and the stack must not have moved past an untouched page. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unwind.h>

typedef long function(long);
long stepped(long argument, function *callee);
extern char resumed[];
long caller_stack;

__asm__(".text\nstepped:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax\n"
        "mov $103, %ebx; mov $106, %ebp; mov $112, %r12d; mov $113, %r13d; mov $114, %r14d; mov $115, %r15d\n"
        "mov %rsp, caller_stack(%rip)\n"
        "pushf; orl $256, (%rsp); popf\n"
        "call *%rsi\n"
        "resumed: pop %rcx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n");

static const char *name;
static long entry, steps, last_stack;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *is_right) {
  if (_Unwind_GetIP(frame) != (_Unwind_Ptr)resumed) return _URC_NO_REASON;
  int right = _Unwind_GetCFA(frame) == (_Unwind_Word)caller_stack;
  static const int saved[] = {3, 6, 12, 13, 14, 15};
  for (int i = 0; i < 6; i++) right &= _Unwind_GetGR(frame, saved[i]) == 100u + saved[i];
  *(int *)is_right = right;
  return _URC_END_OF_STACK;
}

static void fail(const char *what, long at) {
  printf("%s: %s at offset %#lx\n", name, what, at - entry);
  exit(1);
}

static void on_step(int signal, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  int is_right = 0;
  _Unwind_Backtrace(visit, &is_right);
  if (!is_right) fail("unwinding goes wrong", registers[REG_RIP]);
  if (last_stack - registers[REG_RSP] > 4096) fail("the stack skips a page", registers[REG_RIP]);
  last_stack = registers[REG_RSP];
  steps++;
  if (registers[REG_RIP] == (greg_t)resumed) registers[REG_EFL] &= ~256;
}

static void check(const char *callee_name, function *callee, long argument, long expected) {
  name = callee_name, entry = (long)callee, steps = last_stack = 0;
  if (stepped(argument, callee) != expected || steps < 2) fail("the result is wrong", entry);
}

#define CHECK(callee, argument, expected) { function callee; check(#callee, callee, argument, expected); }

int main(void) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, 0);
  CHECK(twice, 4, 8)
  CHECK(early_exit, 0, -1)
  CHECK(early_exit, 1, 63)
  CHECK(sibling, 3, 12)
  CHECK(two_pages, 5, 5)
  CHECK(many_pages, 6, 6)
  CHECK(aligned, 7, 7)
  CHECK(aligned_to_pages, 8, 8)
  CHECK(dynamic, 20000, 20036)
  CHECK(dynamic_and_aligned, 9000, 9036)
  CHECK(tail_calls, 0, 0)
  CHECK(tail_calls, 3, 198)
  CHECK(catching, 2, 4)
  return 0;
}
