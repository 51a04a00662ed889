// Atomic objects of every kind of type, and the three families of built-in functions.
#include <assert.h>
#include <stdatomic.h>

typedef struct { short a, b; } Pair;

int main(void) {
    _Atomic signed char c = 127;
    assert(++c == -128 && (c *= 3) == -128 && (c /= 1000) == 0 && c-- == 0 && (c >>= 1) == -1);
    _Atomic double d = 1;
    _Atomic _Bool flag = 0;
    assert((d += 0.5) == 1.5 && d++ == 1.5 && d == 2.5 && (flag += 2) == 1);
    int array[4];
    int *_Atomic p = array;
    assert(++p == array + 1 && atomic_fetch_add(&p, 2) == array + 1 && p == array + 3);

    _Atomic Pair pair = (Pair){1, 2};
    Pair seen = {1, 9};
    assert(_Alignof(_Atomic Pair) == 4 && !atomic_compare_exchange_strong(&pair, &seen, ((Pair){3, 4})) && seen.b == 2);
    assert(atomic_compare_exchange_strong(&pair, &seen, ((Pair){3, 4})) && atomic_exchange(&pair, seen).a == 3);
    atomic_flag lock = ATOMIC_FLAG_INIT;
    assert(!atomic_flag_test_and_set(&lock) && atomic_flag_test_and_set(&lock));
    atomic_flag_clear(&lock);
    assert(!atomic_flag_test_and_set(&lock));

    unsigned short plain = 12;
    assert(__atomic_nand_fetch(&plain, 6, __ATOMIC_RELAXED) == 0xfffb && __sync_fetch_and_and(&plain, 7) == 0xfffb);
    assert(__sync_val_compare_and_swap(&plain, 0, 1) == 3 && __sync_bool_compare_and_swap(&plain, 3, 8));
    assert(__sync_sub_and_fetch(&plain, 9) == 0xffff && __sync_lock_test_and_set(&plain, 1) == 0xffff);
    __sync_synchronize();
    __sync_lock_release(&plain);
    return __atomic_load_n(&plain, __ATOMIC_ACQUIRE);
}
