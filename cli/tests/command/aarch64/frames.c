// One function for each kind of frame.
#define FRAME __attribute__((noipa)) long
long keep(void *, long), popping(long);

FRAME leaf(long n) { volatile char bytes[40]; bytes[n] = 1; return bytes[n]; }
FRAME large_leaf(long n) { volatile char bytes[9000]; bytes[n] = 1; return bytes[n]; }
FRAME huge(long n) { char bytes[100001]; return keep(bytes, n) + n; }
FRAME aligned(long n) { _Alignas(64) char bytes[64]; return keep(bytes, n) + n; }
FRAME huge_aligned(long n) { _Alignas(8192) char bytes[20000]; return keep(bytes, n) + n; }
FRAME dynamic(long n) { char bytes[n]; return keep(bytes, n) + n; }
FRAME dynamic_aligned(long n) { _Alignas(64) char fixed[64]; char bytes[n]; return keep(bytes, keep(fixed, n)); }
FRAME early_exit(long n) { return n == 0 ? 7 : n == 1 ? keep(0, n) : keep(0, keep(0, n) + n); }

FRAME saves(long n) {
    long a = keep(0, n), b = keep(0, a), c = keep(0, b);
    double x = keep(0, c), y = keep(0, a), z = keep(0, b);
    for (long i = 0; i < n; i++) {
        long next = keep(0, a * b + c);
        x = x * y + z, y += next, z -= x, a += b, b ^= c, c += next;
    }
    return a + b + c + (x + y + z > 0);
}

long all_frames(void) {
    long sum = leaf(1) + large_leaf(1) + huge(1) + aligned(1) + huge_aligned(1) + dynamic(9000) + dynamic_aligned(5);
    return sum + early_exit(0) + early_exit(1) + early_exit(2) + saves(3) + popping(1);
}
