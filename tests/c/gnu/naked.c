// flags: -Wall -Werror
// A `naked` function is its assembly and no more.
#ifdef __x86_64__
#define ADD "lea (%rdi,%rsi), %eax"
#define JUMP "jmp "
#else
#define ADD "add w0, w0, w1"
#define JUMP "b "
#endif
__attribute__((naked)) static int add(int a, int b) { __asm__(ADD); __asm__("ret"); }
__attribute__((used)) static int subtract(int a, int b) { return a - b; }
__attribute__((naked, visibility("hidden"))) int forward(int a, int b) { __asm__(JUMP "subtract"); }
__attribute__((naked)) static int unique(int a, int b) { __asm__(JUMP ".Lon%=\n.Lon%=: " JUMP "subtract" :::); }
static int order;
__attribute__((used)) static void first(void) { order = 10 * order + 1; }
__attribute__((used)) static void last(void) { order = 10 * order + 3; }
__attribute__((naked, constructor)) static void start_last(void) { __asm__(JUMP "last"); }
__attribute__((constructor(300))) static void second(void) { order = 10 * order + 2; }
__attribute__((naked, constructor(200))) static void start_first(void) { __asm__(JUMP "first"); }
static int (*volatile pointer)(int, int) = add;

int main(void) { return add(2, 3) != 5 || pointer(4, 4) != 8 || forward(9, 2) != 7 || unique(9, 3) != 6 || order != 123; }
