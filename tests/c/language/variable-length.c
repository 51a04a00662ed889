// When the lengths of variably modified types are evaluated, and what is scaled by them.
#include <assert.h>

static int corner(int rows, int columns, int grid[*][*]);
static int corner(int rows, int columns, int grid[rows][columns]) { return grid[rows - 1][columns - 1] + sizeof *grid; }
static int counted(int n, char unused[n++]) { return n; }

static int outlives(int n) {
    char *kept;
    { char array[n]; kept = __builtin_alloca(sizeof array); *kept = 1; }
    __builtin_memset(__builtin_alloca(256), 0, 256);
    return *kept;
}

int main(void) {
    assert(outlives(16));
    int n = 3, calls = 0;
    typedef int Row[n++];
    Row grid[2], *row = grid;
    n = 100;
    grid[1][2] = 5;
    assert(sizeof(Row) == 12 && sizeof grid == 24 && corner(2, 3, grid) == 17 && counted(1, 0) == 2);
    assert(++row - grid == 1 && (*row)[2] == 5 && (row -= 1) == grid);
    assert(sizeof(char[++calls + 1]) == 2 && sizeof *(calls++, row) == 12 && calls == 2);
    assert(_Alignof(int[calls++]) == 4 && sizeof(int (*)[2]) == 8 && calls == 2);
    __typeof__(grid) same;
    assert(sizeof same == 24 && ((int (*)[calls])grid)[2][1] == 5);
    for (int i = 0; i < 3000; i++) {
        volatile char big[n * 100];
        big[0] = 1;
        if (i % 2) continue;
    }
    return 0;
}
