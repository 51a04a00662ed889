#include <pthread.h>
#include <stdio.h>

extern int counter, strong;
extern __thread int per_thread;
int complete(int), elsewhere;

/* Leaving the thread unwinds through `pick`, whose cleanup notes 4. */
void note(int number) {
  printf("%d ", number);
  if (number == 1) pthread_exit(0);
}

static void *unwinds(void *unused) { return complete(0), unused; }

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, unwinds, 0);
  pthread_join(thread, 0);
  printf("%d\n", complete(1) + per_thread + strong + counter);
}
