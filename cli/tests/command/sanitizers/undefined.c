// Each line that starts with CASE has undefined behaviour. Its comment has words of the report. The argument picks a line.
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CASE if (line == __LINE__)

struct pair { int first[2], second; };
volatile long sink;
volatile int one = 1, zero, most = INT_MAX, least = INT_MIN;
char *volatile null;
_Alignas(8) char bytes[16] = {2};
char *volatile start = bytes;
__attribute__((nonnull(2))) static void take(void *optional, void *needed) {}
static void stay(void) {}
extern _Noreturn void leave(void) __attribute__((alias("stay")));

int main(int count, char **words) {
    int line = atoi(words[1]);
    CASE sink = most + one; // 2147483647 + 1 cannot be represented in type 'int'
    CASE sink = least - one; // -2147483648 - 1 cannot be
    CASE sink = LONG_MAX * (one + 1); // 9223372036854775807 * 2 cannot be represented in type 'long'
    CASE { __int128 wide = (__int128)one << 126; sink = wide + wide; } // in type '__int128'
    CASE { int counter = most; counter++; } // signed integer overflow
    CASE sink = -least; // negation of -2147483648
    CASE sink = abs(least); // negation of -2147483648
    CASE { int bits = 1; bits <<= (long)one << 32; } // shift exponent 4294967296
    CASE sink = one / zero; // division by zero
    CASE sink = least % -one; // division of -2147483648 by -1
    CASE sink = one << 32 * one; // shift exponent 32 is too large for 32-bit type 'int'
    CASE sink = 1u >> -one; // shift exponent -1 is negative
    CASE sink = one << ((long)one << 32); // shift exponent 4294967296
    CASE sink = one << 31; // left shift of 1 by 31 places
    CASE sink = -one << 1; // left shift of negative value -1
    CASE sink = (int)(2147483648.0 * one); // 2.14748e+09 is outside the range of representable values of type 'int'
    CASE sink = (unsigned char)(-1.0L * one); // -1 is outside the range
    CASE sink = *null; // load of null pointer of type 'char'
    CASE *null = 1; // store to null pointer
    CASE sink = ((struct pair *)null)->second; // member access within null pointer of type 'struct pair'
    CASE sink = *(int *)(start + 1); // load of misaligned address; requires 4 byte alignment
    CASE sink = *(bool *)start; // load of value 2, which is not a valid value for type '_Bool'
    CASE { struct pair pair = {0}; sink = pair.first[2 * one]; } // index 2 out of bounds for type 'int[2]'
    CASE { int grid[3][3] = {0}; sink = grid[1][-one]; } // index -1 out of bounds
    CASE sink = (long)&bytes[17 * one]; // index 17 out of bounds
    CASE { char varying[one]; sink = varying[one]; } // index 1 out of bounds
    CASE { char empty[zero]; } // variable length array bound evaluates to non-positive value 0
    CASE __builtin_unreachable(); // execution reached an unreachable program point
    CASE leave(); // execution reached an unreachable program point
    CASE sink = __builtin_clz(zero); // passing zero to; clz()
    CASE sink = __builtin_ctzl(zero); // passing zero to; ctz()
    CASE sink = (long)(null + one); // applying non-zero offset 1 to null pointer
    CASE sink = (long)((long *)start - LONG_MAX / 9 * one); // overflowed to
    CASE take(null, null); // null pointer passed as argument 2
    CASE memcpy(start, start + 1, 4); // the source and the destination of a copy overlap
    return 0;
}
