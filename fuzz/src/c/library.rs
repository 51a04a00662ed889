//! Calls of the C library, on two buffers of a few different letters whose last bytes stay zero.

use super::Generator;

pub(super) const PRELUDE: &str = "\
static char left[48] = \"abab\", right[48] = \"abba\";
static int sign(int order) { return (order > 0) - (order < 0); }
";

/// Those functions, for the interpreter to run and so to check.
pub(crate) const DEFINITIONS: &str = "
typedef unsigned long size;
int memcmp(const unsigned char *a, const unsigned char *b, size n) { return n ? *a - *b ?: memcmp(a + 1, b + 1, n - 1) : 0; }
int strncmp(const unsigned char *a, const unsigned char *b, size n) {
    return n ? *a != *b || !*a ? *a - *b : strncmp(a + 1, b + 1, n - 1) : 0;
}
int strcmp(const void *a, const void *b) { return strncmp(a, b, -1); }
size strlen(const char *text) { return *text ? 1 + strlen(text + 1) : 0; }
char *stpcpy(char *to, const char *from) { return (*to = *from) ? stpcpy(to + 1, from + 1) : to; }
char *strcpy(char *to, const char *from) { return stpcpy(to, from), to; }
void *__memcpy_chk(void *to, const void *from, size n, size room) {
    if (n > room) __builtin_unreachable();
    return __builtin_memcpy(to, from, n);
}
";

const LITERALS: [&str; 7] = [r#""""#, r#""a""#, r#""ab""#, r#""ba""#, r#""aba""#, r#""a\377""#, r#""ab\0b""#];

impl Generator<'_, '_> {
    /// A place among the first eight bytes of a buffer.
    fn place_in(&mut self, buffer: &str) -> String {
        match self.choices.one_in(3) {
            true => format!("{buffer} + (unsigned){} % 8", self.integer(1).text),
            false => format!("{buffer} + {}", self.choices.below(8)),
        }
    }

    pub(super) fn library_call(&mut self) {
        let (to, from) = (self.place_in("left"), self.place_in("right"));
        let (literal, size) = (self.choices.pick(&LITERALS), self.choices.pick(&[0, 1, 2, 3, 4, 7, 8, 11, 16, 32, 33]));
        let either = self.choices.pick(&[to.as_str(), from.as_str(), literal]).to_owned();
        let order = match self.choices.below(9) {
            0 => return self.line(format!("mix(__builtin_stpcpy({to}, {literal}) - left);")),
            1 => return self.line(format!("__builtin_strcpy({from}, {literal});")),
            2 => {
                let room = format!("__builtin_object_size({to}, 0)");
                return self.line(format!("__builtin___memcpy_chk({to}, {from}, {size}, {room});"));
            }
            3 | 4 => format!("__builtin_memcmp({to}, {from}, {size})"),
            5 => format!("__builtin_strcmp({either}, {literal})"),
            6 | 7 => format!("__builtin_strncmp({literal}, {either}, {})", size % 5),
            _ => return self.line(format!("mix(__builtin_strlen({either}){});", if size < 4 { "" } else { " == 0" })),
        };
        let use_of_it = self.choices.pick(&["sign", "!"]);
        self.line(format!("mix({use_of_it}({order}));"));
    }
}
