__asm__(".text\n.globl three_integers, three_floats, three_vectors, takes_third\n"
        "three_integers: xor %eax, %eax; xor %edx, %edx; mov $20, %ecx; ret\n"
        "three_floats: xorps %xmm0, %xmm0; xorps %xmm1, %xmm1; fld1; ret\n"
        "three_vectors: xorps %xmm0, %xmm0; xorps %xmm1, %xmm1; mov $300, %eax; movq %rax, %xmm2; ret\n"
        "takes_third: push %rax; call *%rdi; mov %rcx, %rax; pop %rcx; ret\n");
