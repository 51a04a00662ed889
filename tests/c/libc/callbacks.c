// libc calls the program back, and the program leaves such a call by longjmp.
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static jmp_buf out;
static sigjmp_buf out_of_handler;
static volatile sig_atomic_t caught;

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int leave(const void *a, const void *b) { longjmp(out, 7); }
static void note(int number) { caught = number; }
static void leave_handler(int number) { siglongjmp(out_of_handler, number); }
static void succeed(void) { _exit(0); }

int main(void) {
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    assert(numbers[0] == 1 && numbers[2] == 3);
    if (!setjmp(out)) {
        qsort(numbers, 3, sizeof *numbers, leave);
        abort();
    }

    signal(SIGUSR1, leave_handler);
    for (volatile int round = 0; round < 2; round++)
        if (!sigsetjmp(out_of_handler, 1)) {
            raise(SIGUSR1);
            abort();
        }
    signal(SIGALRM, note);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, 0);
    while (caught != SIGALRM) {}

    atexit(succeed);
    return 1;
}
