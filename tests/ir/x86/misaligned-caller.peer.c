/* The call comes with the stack four bytes past a multiple of 16. */
__asm__(".text\n.globl call_misaligned, misalignment\n"
        "call_misaligned: sub $20, %rsp; movl $77, (%rsp); call *%rdi; add $20, %rsp; ret\n"
        "misalignment: lea 8(%rsp), %eax; or %edi, %eax; and $15, %eax; ret\n");
