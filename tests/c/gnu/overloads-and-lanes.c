// clang's `overloadable` and `ext_vector_type`.
#define OVERLOAD __attribute__((overloadable))
typedef float float4 __attribute__((ext_vector_type(4)));
struct point { int x; };
int which(long);
OVERLOAD int which(int x) { return 1; }
OVERLOAD int which(double x) { return 2; }
OVERLOAD int which(char *p) { return 3; }
OVERLOAD int which(const char *p) { return 4; }
OVERLOAD int which(const struct point *a, const struct point *b, struct point c) { return 5; }
OVERLOAD static int which(float4 v, ...) { return 6; }
int which(long x) { return 7; }
int _Z5whichPK5pointS1_S_(const struct point *, const struct point *, struct point);

int main(void) {
    struct point p = {0};
    const char *text = "";
    float4 v = 2, w = (float4){1, 2, 3, 4}.wzyx;
    v.y = w.hi.x + w.s3;
    if (v.x != 2 || v[1] != 3 || w.odd.y != 1 || ((float4)5).a != 5) return 1;
    if (which('a') != 1 || which((short)1) != 1 || which(1.f) != 2 || which((char *)text) != 3 || which(text) != 4) return 2;
    return which(&p, &p, p) != 5 || which(v, 1) != 6 || which(1L) != 7 || _Z5whichPK5pointS1_S_(&p, &p, p) != 5;
}
