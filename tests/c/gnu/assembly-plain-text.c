// skip: interpreter, because it has inline assembly
// target: x86_64
// Without operands, braces are the assembler's own. With them, an output keeps only the bits of its type.
void never_called(void) { __asm__("vaddps %zmm0, %zmm1, %zmm2{%k1}{z}"); }

int main(void) {
    _BitInt(7) narrow;
    unsigned _BitInt(20) wider;
    __asm__("movb $0x7f, %0" : "=r"(narrow));
    __asm__("movl $-1, %0" : "=r"(wider));
    return narrow != -1 || wider != 0xfffff || __builtin_classify_type(narrow) != 18;
}
