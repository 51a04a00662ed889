// Threads share globals and the heap, have their own thread-locals, and may wait for each other by spinning.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static _Thread_local int own = 5;
static atomic_int total;
static pthread_key_t key;

static void *work(void *argument) {
    pthread_setspecific(key, malloc(8));
    for (int i = 0; i < 1000; i++) own++, total++;
    if (argument) pthread_exit((void *)(long)own);
    return (void *)(long)own;
}

int main(void) {
    pthread_t threads[2];
    pthread_key_create(&key, free);
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, (void *)i);
    while (total < 2000) {}
    for (int i = 0; i < 2; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert(result == (void *)1005);
    }
    return own - 5;
}
