// skip: interpreter, because only an object holds assembly outside functions
// skip: jit, because only an object holds assembly outside functions
#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <unwind.h>

static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *frames) { return ++*(int *)frames, _URC_NO_REASON; }
__attribute__((noinline)) static int depth(void) {
    int frames = 0;
    _Unwind_Backtrace(count, &frames);
    return frames;
}

int target(void) { return 3; }
extern int through_assembly(void), other_name(void), overridden(void), numbers[], pool[];
extern const char greeting[], greeting_end[], inside[];
extern void *const pointers[];
extern const struct entry { int32_t place, tag; } __start_entries[], __stop_entries[];

__asm__(".macro function name\n.globl \\name\n.type \\name, %function\n\\name:\n.endm\n"
        ".macro entry place, tag\n.pushsection entries, \"a\"\n.balign 4\n.long \\place - ., \\tag + BASE\n.popsection\n.endm\n"
        ".equ BASE, 100\n.globl greeting, greeting_end, numbers, pointers, pool, inside");
__asm__(".section .rodata\ngreeting: .ascii \"a;b#\\n\", \"\\101\\x42\"\n.asciz \"/*\"\ngreeting_end:\n"
        ".data\n.byte 1\n.p2align 8\nnumbers: .long 1f - numbers, (greeting_end - greeting) / 2\n.fill 2, 4, 9\n1:\n"
        ".section .data.rel.ro, \"aw\"\n.balign 8\npointers: .quad target, greeting + 1, strlen\n"
        ".bss\n.balign 4\npool: .zero 1 << 20\n.text\n"
        ".globl other_name\n.set other_name, target\n"
        "function through_assembly\n.cfi_startproc\n"
#ifdef __x86_64__
        "push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %rbx, 0\ncall depth\n"
        "pop %rbx\n.cfi_def_cfa_offset 8\n.cfi_restore rbx\njmp 1f\n.subsection 1\n1: ret\n.previous\n"
#else
        "stp x29, x30, [sp, -16]!\n.cfi_adjust_cfa_offset 16\n.cfi_rel_offset x30, 8\n.cfi_offset 29, -16\nbl depth\n"
        "ldp x29, x30, [sp], 16\n.cfi_def_cfa_offset 0\n.cfi_restore x29, x30\nb 1f\n.subsection 1\n1: ret\n.previous\n"
#endif
        ".cfi_endproc\n.size through_assembly, . - through_assembly");

#ifdef __x86_64__
#define ADDRESS "lea 1b(%%rip), %0"
#else
#define ADDRESS "adr %0, 1b"
#endif
#define marked() ({ void *here; __asm__ volatile("1: " ADDRESS "\nentry 1b, %c1" : "=r"(here) : "i"(5)); here; })

__attribute__((noinline)) static void has_label(void) { __asm__ volatile("nop\ninside: nop"); }

int main(void) {
    assert(through_assembly() == depth() + 1 && other_name() == 3);
    assert(!strcmp(greeting, "a;b#\nAB/*") && greeting_end - greeting == 10);
    assert((uintptr_t)numbers % 256 == 0 && numbers[0] == 16 && numbers[1] == 5 && numbers[3] == 9);
    assert(pointers[0] == target && pointers[1] == greeting + 1 && pointers[2] == strlen && pool[(1 << 18) - 1] == 0);
    void *first = marked(), *places[] = {first, marked()};
    assert(__stop_entries - __start_entries == 2);
    for (int index = 0; index < 2; index++) {
        const struct entry *entry = &__start_entries[index];
        assert((uintptr_t)entry + entry->place == (uintptr_t)places[index] && entry->tag == 105);
    }
    has_label();
    assert((uintptr_t)inside - (uintptr_t)has_label < 64);
}
