struct point { short x; unsigned flag : 1; };
static const char *names[] = {"one", [2] = "three" + 1};
double scale(float);

long sum(struct point *points, char count) {
    long total = 1 + 2;
    struct point last = {.flag = 1};
    for (int i = 0; i < count; i++) {
        if (points[i].flag && names[i]) total += scale(points[i].x);
        else break;
    }
    switch (count) { case 1 ... 3: return last.x; }
    return total ? -total : ({ count; });
}
