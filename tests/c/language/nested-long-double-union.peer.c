union inner { unsigned long bits; long double real; };
union outer { union inner inner; __int128 wide; };

union outer add(union outer value, int amount) { return (union outer){.wide = value.wide + amount}; }
