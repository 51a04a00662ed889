// A weak alias is its target only until another definition replaces it.
#include <assert.h>

static int target = 1;
extern int replaced __attribute__((weak, alias("target")));
extern int kept __attribute__((weak, alias("target")));

static const int constant = 1;
extern int writable __attribute__((weak, alias("constant")));
void change(void);

int main(void) {
    target = 5;
    assert(replaced == 7 && kept == 5);
    replaced = 8;
    assert(target == 5);
    kept = 9;
    assert(target == 9 && writable == 2);
    change();
    assert(writable == 3);
}
