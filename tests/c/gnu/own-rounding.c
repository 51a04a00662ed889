// `floor` of a `float` is not sent to a `floorf` that the program defines, before or after the call.
double floor(double), ceil(double), trunc(double);

static float down(float x) { return floor(x); }
static float floorf(float x) { return down(x); }
static float up(float x) { return ceil(x); }
static int ceilf = 3;
__attribute__((weak)) float truncf(float x) { return trunc(x); }
double round(double x) { return 7; }
static volatile float number = 1.5f;

int main(void) { return floorf(number) != 1 || up(number) != 2 || ceilf != 3 || truncf(number) != 1 || round(number) != 7; }
