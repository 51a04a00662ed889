//! The macros that are defined before the first line, and the headers that are built into the compiler.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::Preprocessor;
use crate::options::{MacroOption, Options, Standard};
use crate::target::Target;
use crate::token::TokenKind;

/// The text of the freestanding header `name`.
pub fn built_in_header(target: &Target, name: &str) -> Option<&'static [u8]> {
    macro_rules! headers {
        ($($name:literal)*) => {
            match name {
                $($name => Some(include_bytes!(concat!("../../include/", $name))),)*
                _ => target.headers.iter().find(|header| header.0 == name).map(|header| header.1),
            }
        };
    }
    headers!(
        "complex.h" "float.h" "iso646.h" "limits.h" "stdalign.h" "stdarg.h" "stdatomic.h" "stdbit.h" "stdbool.h"
        "stdckdint.h" "stddef.h" "stdint.h" "stdnoreturn.h" "tgmath.h" "unwind.h" "bits/floatn.h" "sys/cdefs.h"
        "sanitizer/asan_interface.h" "sanitizer/common_interface_defs.h" "sanitizer/coverage_interface.h"
        "sanitizer/lsan_interface.h"
    )
}

/// What `-fshort-wchar` changes.
const SHORT_WCHAR: [(&str, &str); 6] = [
    ("__WCHAR_TYPE__", "unsigned short"),
    ("__WCHAR_UNSIGNED__", "1"),
    ("__WCHAR_MIN__", "0"),
    ("__WCHAR_MAX__", "65535"),
    ("__WCHAR_WIDTH__", "16"),
    ("__SIZEOF_WCHAR_T__", "2"),
];

/// How the name of a built-in header starts in messages.
const BUILT_IN_FOLDER: &str = "<luffer/";

pub fn built_in_path(name: &Path) -> PathBuf {
    format!("{BUILT_IN_FOLDER}{}>", name.display()).into()
}

pub fn is_built_in_path(path: &str) -> bool {
    path.starts_with(BUILT_IN_FOLDER)
}

/// The definitions that depend on the options.
fn dialect_macros(options: &Options) -> String {
    let version = match options.standard {
        Standard::C89 => None,
        Standard::C99 => Some("199901L"),
        Standard::C11 => Some("201112L"),
        Standard::C17 => Some("201710L"),
        Standard::C23 => Some("202311L"),
    };
    let gnu_inline = options.gnu89_inline || options.standard == Standard::C89;
    let one_if = |condition: bool| condition.then_some("1");
    let definitions = [
        ("__STDC_VERSION__", version.filter(|_| !options.assembly)),
        ("__ASSEMBLER__", one_if(options.assembly)),
        ("__STDC_HOSTED__", Some(if options.freestanding { "0" } else { "1" })),
        ("__luffer_version__", Some(concat!('"', env!("CARGO_PKG_VERSION"), '"'))),
        ("__VERSION__", Some(concat!("\"Luffer ", env!("CARGO_PKG_VERSION"), ", compatible with Clang\""))),
        ("__STRICT_ANSI__", one_if(options.strict)),
        ("linux", one_if(!options.strict)),
        ("unix", one_if(!options.strict)),
        ("__OPTIMIZE__", one_if(options.optimize)),
        ("__OPTIMIZE_SIZE__", one_if(options.optimize && options.favours_size)),
        ("__NO_INLINE__", one_if(!options.optimize || options.no_inlining)),
        ("__FAST_MATH__", one_if(options.float_freedom().reorder && options.no_math_errno)),
        ("__ASSOCIATIVE_MATH__", one_if(options.float_freedom().reorder)),
        ("__SANITIZE_ADDRESS__", one_if(options.sanitizers.enabled.has(luffer_ir::Sanitizers::ADDRESS))),
        ("__EXCEPTIONS", one_if(options.exceptions)),
        ("__CHAR_UNSIGNED__", one_if(!options.char_is_signed())),
        ("__GNUC_GNU_INLINE__", one_if(gnu_inline)),
        ("__GNUC_STDC_INLINE__", one_if(!gnu_inline)),
    ];
    let mut text = String::new();
    for (name, value) in definitions.into_iter().chain(options.hardening_macros()) {
        if let Some(value) = value {
            _ = writeln!(text, "#define {name} {value}");
        }
    }
    text + &options.processor.macros()
}

impl Preprocessor {
    /// Defines the target's macros, the dialect's and those of the command line.
    pub(super) fn predefine(&mut self) {
        let mut directives = dialect_macros(&self.options) + self.options.target.macros;
        for (name, value) in SHORT_WCHAR.iter().filter(|_| self.options.short_wchar) {
            _ = writeln!(directives, "#undef {name}\n#define {name} {value}");
        }
        if self.options.only_standard_macros {
            directives = directives.split_inclusive('\n').filter(|line| line.starts_with("#define __STDC")).collect();
        }
        self.obey("<built-in>", directives);
        for option in std::mem::take(&mut self.options.macros) {
            let directive = match &option {
                MacroOption::Define(definition) => {
                    let (name, body) = definition.split_once('=').unwrap_or((definition, "1"));
                    format!("#define {name} {body}")
                }
                MacroOption::Undefine(name) => format!("#undef {name}"),
            };
            self.obey("<command line>", directive.split(['\n', '\r']).next().unwrap_or_default().to_owned());
        }
    }

    /// Obeys text that has only directives in it.
    fn obey(&mut self, name: &str, directives: String) {
        self.enter_text(name, directives.into_bytes(), self.lexer.position());
        while let hash = self.lex()
            && hash.kind == TokenKind::Hash
        {
            self.directive(hash);
        }
        self.close_file();
    }
}
