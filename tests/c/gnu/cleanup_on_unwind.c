// flags: -fexceptions
// `pthread_exit` unwinds the stack, which runs each cleanup in scope once, innermost first.
#include <assert.h>
#include <pthread.h>
#include <string.h>

static char order[16];
static void note(char *letter) { strncat(order, letter, 1); }
static void handler(void *letter) { note(letter); }
static void leave_if_x(char *letter) {
    note(letter);
    if (*letter == 'x') pthread_exit(0);
}

struct big { long parts[4]; };
static struct big make(long part) {
    if (part == 0) pthread_exit(0);
    return (struct big){{part, part, part, part}};
}

static void *in_calls(void *unused) {
    char a __attribute__((cleanup(note))) = 'a';
    { char done __attribute__((cleanup(note))) = '0'; }
    pthread_cleanup_push(handler, "b");
    for (int round = 2;; round--) {
        char room[round + 1];
        char c __attribute__((cleanup(note))) = 'c' + round;
        struct big made = make(round);
        room[0] = made.parts[3];
        char late __attribute__((cleanup(note))) = '0' + room[0];
    }
    pthread_cleanup_pop(0);
}

static void *in_a_cleanup(void *unused) {
    char y __attribute__((cleanup(note))) = 'y', x __attribute__((cleanup(leave_if_x))) = 'x';
    return 0;
}

static int leaves(void *(*start)(void *), const char *expected) {
    pthread_t thread;
    order[0] = 0;
    return !pthread_create(&thread, 0, start, 0) && !pthread_join(thread, 0) && !strcmp(order, expected);
}

int main(void) {
    assert(__EXCEPTIONS && leaves(in_calls, "02e1dcba") && leaves(in_a_cleanup, "xy"));
}
