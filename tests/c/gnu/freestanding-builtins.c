// A `__builtin_` spelling means the library's operation, also inside the program's own function of that name.
// flags: -ffreestanding -fno-math-errno

double copysign(double x, double y) { return __builtin_copysign(x, y); }
float sqrtf(float x) { return __builtin_sqrtf(x); }
static int abs(int x) { return 42; }

int constants[] = {__builtin_strlen("four"), __builtin_strcmp("a", "b") < 0, __builtin_abs(-3)};
double negative = __builtin_copysign(1, -0.0);

int main(int count, char **arguments) {
    if (constants[0] != 4 || constants[1] != 1 || constants[2] != 3 || negative != -1) return 1;
    return copysign(2, -count) != -2 || sqrtf(9 * count) != 3 || abs(-count) != 42 || __builtin_abs(-count) != 1;
}
