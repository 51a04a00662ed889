// `__builtin_setjmp` needs only five words.
static struct { void *buffer[5]; int after; } state = {.after = 1};

__attribute__((noinline)) static void leave(void) { __builtin_longjmp(state.buffer, 1); }

int main(void) {
    if (__builtin_setjmp(state.buffer)) return state.after != 1;
    leave();
    return 2;
}
