// A small conditional update needs no branch.
int f(int a) {
    int b = 12;
    if (a) b++;
    return b;
}
// assembly: O2
// function: f
// forbid: j

int main(void) { return f(0) != 12 || f(-5) != 13; }
