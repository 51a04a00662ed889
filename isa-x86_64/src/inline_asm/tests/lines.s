# Every form of the inline assembler, for comparing it with GNU as. Branches come first, where addresses agree.
1: jne 1b; jmp 2f /* forward */; jnae done
2: done: nop; pause; rep; nop; endbr64; mfence; lfence; sfence; cpuid; xgetbv; syscall; rdtsc; rdtscp; rdpmc
int3; int $3; int $0x80; ud2; hlt; clc; stc; cmc; cld; std; lahf; sahf; pushfq; popf
cbtw; cwtl; cltq; cdqe; cwtd; cltd; cdq; cqto; cqo; vzeroupper; emms; fninit; fnclex
prefetchnta (%rax); prefetcht0 64(%r8); prefetcht1 (%r12); prefetcht2 (%r13); prefetchw (%rsp); clflush (%rdi)
lock cmpxchg8b (%rdi); lock; cmpxchg16b 4(%r9); ldmxcsr (%rax); stmxcsr (%rax); fldcw (%rax); fnstcw (%rax); fnstsw (%rax)
addb $200, %sil; orw $-2, (%rax); adc %r8d, %eax; sbbq 8(%rbx,%rcx,4), %r15; and $~15, %rsp; subl %eax, -4(,%r9,8)
xor %ah, %bl; cmpb $(1 + 2 * 3 | 8), %dh; lock addl $0, (%rsp); ADD $010, %ECX; add $0b11 << 4, %edx
mov $0xffffffff, %eax; movb $1, %r9b; movq $-1, (%rax); movabs $0x1122334455667788, %rdx; mov %fs:0x28, %rax
movw %si, %gs:8(%rdi); mov (%rax), %ch; movzbl %dil, %eax; movzwq (%rax), %r10; movsbw %al, %cx; movslq %eax, %rdx
movzx %bh, %eax; movsx %cx, %rax; movswl 2(%rax), %eax; lea 1(%rax,%rbx), %ecx; leaq (%rsi,%rsi,2), %rsi
test %eax, %eax; testb $1, (%rax); testq (%rax), %rbx; xchg %rcx, (%rax); xchgb (%rax), %dl; xchg %rbx, %r9; xchgb %ah, %al
lock xaddl %eax, (%rdi); lock cmpxchgb %sil, (%rdi); cmpxchg %r8w, (%rdi)
incl (%rax); dec %r8b; not %rax; negw (%rax); mulq (%rsi); div %ecx; idivb %dil; imul %rcx; imul %ecx, %edx
imul $1000, %rax; imulw $3, (%rax), %cx; rol $3, %rdi; rorw $8, %ax; rcl %eax; rcrq $2, (%rax); shl %cl, %r8; sal $4, %bl
shrl %cl, (%rax); sar $63, %rdx; shld $4, %rax, %rdx; shrd %cl, %eax, (%rdx); shld %rax, %rdx
bt %eax, (%rdi); lock btsq $33, (%rdi); btr %r8, %rax; btcw $1, %ax; bsf %rax, %rcx; bsrl (%rax), %ecx; rep bsf %eax, %eax
tzcnt %ax, %cx; lzcnt %r8, %r9; popcntq %rax, %rax; adcx %rax, %rbx; adox (%rax), %ebx; rdrand %rax; rdseed %r9d
crc32b %sil, %eax; crc32w (%rax), %eax; crc32 %ecx, %eax; crc32q %r8, %rax; crc32b (%rax), %rax; bswap %r8d; bswapq %rax
sete %al; setnbe %sil; setc (%rax); setz %ah; cmova %rax, %rbx; cmovl %eax, %ebx; cmovll (%rax), %ebx; cmovbq %rax, %rbx
push %rbx; pushq (%rax); push $-5; pop %r12; popq 8(%rax); call *%rax; callq *8(%rax)
rep movsb; rep stosq; lodsl; repne scasb; repe cmpsb; movsq
andn %rax, %rbx, %r8; mulx (%rsi), %r9, %r10; pdep %eax, %ebx, %ecx; pext %rax, %rbx, %rcx; bzhi %eax, (%rbx), %ecx
shlx %rax, %rbx, %rcx; shrx %r8d, %ebx, %ecx; sarxq %rax, %rbx, %rcx
movups (%rax), %xmm8; movupd %xmm1, (%rax); movss %xmm1, %xmm2; movsd %xmm9, (%r8); movaps %xmm0, %xmm1; movapd (%rax), %xmm1
movdqa %xmm0, (%rax); movdqu (%rax), %xmm15; movd %eax, %xmm0; movq %xmm8, %rax; movd %xmm0, (%rax); movq (%rax), %xmm0
movq %xmm0, (%rax); movq %xmm0, %xmm1; movd %rax, %xmm0
sqrtsd %xmm0, %xmm1; andps %xmm0, %xmm1; andnpd %xmm0, %xmm1; orps (%rax), %xmm1; xorpd %xmm0, %xmm1; addss %xmm0, %xmm1
mulpd %xmm0, %xmm1; subsd %xmm0, %xmm1; minss %xmm0, %xmm1; divps %xmm0, %xmm1; maxsd %xmm0, %xmm1
pand %xmm0, %xmm1; pandn %xmm0, %xmm1; por %xmm0, %xmm1; pxor %xmm0, %xmm1; pmuludq %xmm0, %xmm1
paddb %xmm0, %xmm1; paddw %xmm0, %xmm1; paddd %xmm0, %xmm1; paddq %xmm0, %xmm1
psubb %xmm0, %xmm1; psubw %xmm0, %xmm1; psubd %xmm0, %xmm1; psubq %xmm0, %xmm1
pcmpeqb %xmm0, %xmm1; pcmpeqw %xmm0, %xmm1; pcmpeqd %xmm0, %xmm1; pshufd $0x1b, (%rax), %xmm1; pshufb %xmm0, %xmm1
roundss $1, %xmm0, %xmm1; roundsd $9, %xmm0, %xmm1; pclmulqdq $0x11, %xmm0, %xmm1; aeskeygenassist $1, %xmm0, %xmm1
aesimc %xmm0, %xmm1; aesenc %xmm0, %xmm1; aesenclast %xmm0, %xmm1; aesdec %xmm0, %xmm1; aesdeclast %xmm0, %xmm1
cvtsd2si %xmm0, %rax; cvtss2sil %xmm0, %eax; cvttsd2siq %xmm0, %rax; cvttss2si %xmm0, %eax
pmovmskb %xmm0, %eax; movmskps %xmm0, %eax; movmskpd %xmm0, %eax
.byte 0x0f, 0x01, 0xd0; .short 0xa20f; .long 0x90909090; .quad 0x9090909090909090; fwait
lea (%eax,%esi,2), %ecx; leal 0xd76aa478(%rax,%r10), %eax; movb (%r8d), %al; mov 8(%rip), %rax; cmpl $1, -4(%rip)
jmp *%rax; jmpq *8(%rbx); notrack jmp *%r9; ret; ret $8; leave; enter $16, $0; iretq; nop (%rax); setneb %al
movsb (%rsi), (%rdi); stos %eax, (%rdi); movsd; inb %dx, %al; in $3, %eax; outw %ax, (%dx); outb %al, $0x80; insl; xlat
movabs $1, %rax; movq $1, %rax; adcq $1, %rax; andl $0xffffff80, %ebx; subl $300, %eax; testb $1, %al; pushq $1; movzxb (%rax), %ecx
flds (%rax); fldl (%rax); fldt (%rax); fsts (%rax); fstl (%rax); fstps (%rax); fstpl (%rax); fstpt (%rax); fbld (%rax); fbstp (%rax)
filds (%rax); fildl (%rax); fildll (%rax); fists (%rax); fistl (%rax); fistps (%rax); fistpl (%rax); fistpq (%rax)
fisttps (%rax); fisttpl (%rax); fisttpll (%rax); fldenv (%rax); fstenv (%eax); frstor (%rax); fsave (%rax); fstsw %ax; fnstsw; finit; fclex
fadds (%rax); fmull (%rax); fcoms (%rax); fcompl (%rax); fsubs (%rax); fsubrl (%rax); fidivs (%rax); fidivrl (%rax); ficompl (%rax)
fld %st(3); fxch; fxch %st(2); fst %st(1); fstp %st; ffree %st(7); ffreep %st(1); fcom; fcomp %st(2); fucom %st(3); fucomp
fcomi %st(1), %st; fcomip; fucomi %st(2); fucomip %st(1), %st(0); fcmovb %st(1), %st; fcmove %st(1), %st; fcmovbe %st(1), %st
fcmovu %st(1), %st; fcmovnb %st(1), %st; fcmovne %st(1), %st; fcmovnbe %st(1), %st; fcmovnu %st(1), %st
fadd %st(2); fmul %st, %st(2); fsub %st(2), %st; fsub %st, %st(2); fsubr %st(2); fsubr %st, %st(2); fdiv %st, %st(1); fdivr %st(1), %st
faddp; fmulp %st(2); fsubp; fsubrp; fsubp %st, %st(3); fdivp; fdivrp %st, %st(2)
