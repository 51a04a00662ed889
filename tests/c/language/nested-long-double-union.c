// A member that is passed in memory sends its whole aggregate there, even if a sibling covers it with integers.
union inner { unsigned long bits; long double real; };
union outer { union inner inner; __int128 wide; };

union outer add(union outer value, int amount);

int main(void) { return add((union outer){.wide = 40}, 2).wide != 42; }
