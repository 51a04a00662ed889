// _Float16 and _BitInt in calls to and from gcc, whose side spells a _BitInt as the psABI's stand-in for it.
struct three { _Float16 h[3]; };
struct four { _Float16 a, b, c, d; };
struct mixed { _Float16 h; short s; float f; };
typedef _BitInt(37) narrow;
typedef _BitInt(100) pair;
typedef unsigned _BitInt(130) wide;

struct four peer_halves(struct three, _Complex _Float16, struct mixed, _Float16, ...);
wide peer_integers(narrow, long, long, long, long, pair, long, pair, wide);
narrow peer_narrow(void);
int peer_calls_back(void);

struct three own_halves(struct four f, _Float16 h) { return (struct three){{f.d, f.a + h, f.c}}; }
pair own_integers(narrow n, pair p, wide w) { return n == -2 && p == -3 && w == (wide)1 << 129 ? -4 : 0; }

int main(void) {
    struct four f = peer_halves((struct three){{1, 2, 3}}, __builtin_complex(4.f16, 5.f16), (struct mixed){6, 7, 8}, 9,
                                (struct three){{10, 11, 12}}, 13.f16);
    if (f.a != 3 || f.b != 5 || f.c != 6 + 7 + 8 + 9 || f.d != 12 + 13) return 1;
    if (peer_integers(5, 0, 0, 0, 0, (pair)1 << 70, 6, 7, (wide)3 << 128) != ((wide)3 << 128 | 5 + 64 + 6 + 7)) return 2;
    return peer_narrow() != 1 || !peer_calls_back();
}
