#include <complex.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))

extern _Thread_local int general;
_Thread_local char own = 3;
_Alignas(256) _Thread_local char own_zeros[1000];
_Alignas(1 << 17) char aligned[3];
int common[2], opterr;
extern int shared_data, absent __attribute__((weak));
extern const int __start_table[], __stop_table[];
extern char etext[], edata[], end[];
__attribute__((section("table"), used)) static const int entry = 12;

int library_sum(void);
void *library_view(void);
const char *text(void);
int (*const constant_pointer)(void) = library_sum;
int *data_pointer = &shared_data;

__attribute__((weak)) int chosen(void) { return 1; }
int replaced(void) { return 100; }
int from_program(void) { return 1000; }

__attribute__((constructor)) static void third(void) { puts("constructor"); }
__attribute__((constructor(101))) static void first(void) { puts("constructor 101"); }
__attribute__((destructor)) static void after(void) { puts("destructor"); }
static void at_exit(void) { puts("atexit"); }
static void in_child(void) { puts("pthread_atfork"); }
static void at_quick(void) { puts("at_quick_exit"), fflush(stdout); }
static void *in_thread(void *unused) { return (void *)(intptr_t)(own + general + own_zeros[999]); }

__attribute__((noinline)) static int frames(int more) {
    void *list[32];
    volatile int count = more ? frames(more - 1) : backtrace(list, 32);
    return count;
}

/* What a child that does `work` ends with. */
static int child(void (*work)(void)) {
    int status;
    fflush(stdout);
    if (!fork()) {
        fflush(stdout), close(2), work(), quick_exit(0);
    }
    wait(&status);
    return status & 127;
}

static void nothing(void) {}
static void write_constant(void) { *(void *volatile *)(uintptr_t)&constant_pointer = 0; }

int main(int count, char **arguments) {
    SHOW(library_sum());
    SHOW(general + *data_pointer + chosen() + opterr);
    SHOW(constant_pointer == library_sum && library_view() == (void *)library_sum && !&absent);
    SHOW(strcmp(text(), "one text"));
    own = own_zeros[999] = 50, memset(common, 0, sizeof common);
    char *volatile addresses[] = {own_zeros, aligned, (char *)main, (char *)&data_pointer};
    SHOW((uintptr_t)addresses[0] % 256 + (uintptr_t)addresses[1] % (1 << 16));
    SHOW(addresses[2] < etext && etext < addresses[3] && addresses[3] < edata && addresses[1] < end);
    SHOW(__stop_table - __start_table == 2 ? __start_table[0] + __start_table[1] : -1);

    pthread_t thread;
    void *result;
    pthread_create(&thread, 0, in_thread, 0), pthread_join(thread, &result);
    SHOW(result);
    SHOW(frames(3) - frames(0));

    volatile __int128 wide = (__int128)6 << 100, divisor = (__int128)2 << 100;
    volatile double complex number = 1 + 2 * I;
    volatile long double longest = 9;
    SHOW(wide / divisor + (double)(number * number / number) + longest / 3);

    void *plugin = dlopen("./plugin.so", RTLD_LAZY);
    SHOW(((int (*)(int))dlsym(plugin, "enter"))(0));
    SHOW(dlclose(plugin));
    SHOW(child(write_constant));
    atexit(at_exit), at_quick_exit(at_quick), pthread_atfork(0, 0, in_child);
    SHOW(child(nothing));
}
