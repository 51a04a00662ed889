// Handlers that the C library keeps on the program's behalf, and thread-locals that outlast other destructors.
// skip: interpreter, because it forks
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread int mine = 1;
static pthread_key_t key;

static void at_thread_exit(void *unused) { printf("thread %d\n", mine); }
static void *work(void *unused) { mine += 10; pthread_setspecific(key, &key); return 0; }
static void in_child(void) { mine += 100; }
static void quick(void) { _exit(mine); }
static void at_exit(void) { printf("exit %d\n", mine); }
__attribute__((destructor)) static void last(void) { printf("destructor %d\n", mine); }

int main(void) {
    pthread_t thread;
    int status;
    mine++;
    pthread_key_create(&key, at_thread_exit);
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    pthread_atfork(0, 0, in_child);
    at_quick_exit(quick);
    atexit(at_exit);
    if (fork() == 0) quick_exit(0);
    wait(&status);
    printf("child %d\n", WEXITSTATUS(status));
}
