// A negative 128-bit integer rounds in the current direction, not as its magnitude would.
// skip: interpreter, because it always rounds to nearest
#include <assert.h>

static volatile __int128 odd = -((__int128)1 << 100) - 1;
static volatile double rounded;

static void round_towards(unsigned direction) {
#ifdef __aarch64__
  // Here up comes before down.
  __asm__ volatile("msr fpcr, %0" : : "r"((3ul - direction) % 3 << 22) : "memory");
#else
  unsigned control = 0x1f80 | direction << 13;
  __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
#endif
}

int main(void) {
  enum { NEAREST, DOWN, UP };
  round_towards(UP);
  rounded = odd;
  assert(rounded == -0x1p100);
  round_towards(DOWN);
  rounded = odd;
  assert(rounded == -0x1.0000000000001p100);
  round_towards(NEAREST);
  return 0;
}
