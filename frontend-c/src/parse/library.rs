//! What the compiler knows of the C library: the prototypes behind `__builtin_NAME` and implicit declarations, and
//! which functions return twice or never.

use super::Parser;
use crate::ast::{BinaryOp, Expr, ExprKind, Flags, GlobalId, Linkage};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::{Prototype, Qualifiers, Signature, Type};

/// Each signature is the result and then the parameters: `v`oid, `i`nt, `l`ong, long long (`q`), si`z`e_t, `p`ointer,
/// `s`tring, `w`ide string, their constant forms `P`, `S` and `W`, w`c`har_t, `f`loat, `d`ouble, v`a`_list, and `.` for an ellipsis.
const FUNCTIONS: &[(&str, &str)] = &[
    ("v", "abort"),
    ("vi", "exit _exit _Exit"),
    ("vp", "free"),
    ("vpi", "longjmp _longjmp siglongjmp"),
    ("vpp", "__clear_cache"),
    ("vpz", "bzero"),
    ("vPpz", "bcopy"),
    ("ii", "abs ffs putchar isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace"),
    ("ii", "isupper isxdigit tolower toupper"),
    ("ip", "_setjmp"),
    ("iip", "fputc putc fputc_unlocked putc_unlocked"),
    ("i", "fegetround fork"),
    ("ii", "isascii toascii putchar_unlocked feclearexcept feraiseexcept fesetround fetestexcept"),
    ("iS", "puts puts_unlocked"),
    ("iS.", "printf_unlocked"),
    ("ipS.", "fprintf_unlocked"),
    ("iSSa", "vsscanf"),
    ("ipSa", "vfscanf"),
    ("ipzz", "posix_memalign"),
    ("zszSP", "strftime"),
    ("zW", "wcslen"),
    ("iWW", "wcscmp"),
    ("iWWz", "wcsncmp wmemcmp"),
    ("wWc", "wcschr"),
    ("wWcz", "wmemchr"),
    ("wwWz", "wmemcpy wmemmove"),
    ("ppPiz", "memccpy"),
    ("zsSzz", "__strlcpy_chk __strlcat_chk"),
    ("ddi", "__powidf2"),
    ("ffi", "__powisf2"),
    ("LLi", "__powixf2"),
    ("iSp", "fputs fputs_unlocked"),
    ("iSa", "vprintf vscanf"),
    ("iSS", "strcmp strcasecmp"),
    ("iSSz", "strncmp strncasecmp"),
    ("iPPz", "memcmp bcmp"),
    ("iS.", "printf scanf"),
    ("ipS.", "fprintf fscanf"),
    ("isS.", "sprintf"),
    ("iSS.", "sscanf"),
    ("iszS.", "snprintf"),
    ("ipSa", "vfprintf"),
    ("isSa", "vsprintf"),
    ("iszSa", "vsnprintf"),
    ("ll", "labs imaxabs"),
    ("qq", "llabs"),
    ("zS", "strlen"),
    ("zSz", "strnlen"),
    ("zSS", "strspn strcspn"),
    ("zPzzp", "fwrite fwrite_unlocked"),
    ("pz", "malloc alloca"),
    ("pzz", "calloc aligned_alloc"),
    ("ppz", "realloc"),
    ("ppPz", "memcpy memmove mempcpy"),
    ("ppiz", "memset"),
    ("pPiz", "memchr"),
    ("sS", "strdup"),
    ("sSz", "strndup"),
    ("sSi", "strchr strrchr index rindex"),
    ("sSS", "strstr strpbrk"),
    ("ssS", "strcpy stpcpy strcat"),
    ("ssSz", "strncpy stpncpy strncat"),
    ("ppPzz", "__memcpy_chk __memmove_chk __mempcpy_chk"),
    ("ppizz", "__memset_chk"),
    ("ssSz", "__strcpy_chk __stpcpy_chk __strcat_chk"),
    ("ssSzz", "__strncpy_chk __stpncpy_chk __strncat_chk"),
    ("iiS.", "__printf_chk"),
    ("ipiS.", "__fprintf_chk"),
    ("isizS.", "__sprintf_chk"),
    ("iszizS.", "__snprintf_chk"),
    ("iiSa", "__vprintf_chk"),
    ("ipiSa", "__vfprintf_chk"),
    ("isizSa", "__vsprintf_chk"),
    ("iszizSa", "__vsnprintf_chk"),
];

/// The functions that have a form for each floating type, `F`. `C` is its complex, `I` is `int *` and `L` `long double`.
const MATHEMATICS: &[(&str, &str)] = &[
    ("FF", "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log"),
    ("FF", "log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh tgamma trunc"),
    ("FFF", "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"),
    ("FF", "exp10 significand"),
    ("FFFF", "fma"),
    ("vFpp", "sincos"),
    ("FFFI", "remquo"),
    ("FFi", "ldexp scalbn"),
    ("FFl", "scalbln"),
    ("FFI", "frexp"),
    ("FFp", "modf"),
    ("iF", "ilogb"),
    ("lF", "lrint lround"),
    ("qF", "llrint llround"),
    ("FC", "cabs carg creal cimag"),
    ("CC", "conj cproj csqrt cexp clog csin ccos ctan cacos casin catan cacosh casinh catanh ccosh csinh ctanh clog10"),
    ("FF", "j0 j1 y0 y1"),
    ("FiF", "jn yn"),
    ("FFF", "fmaximum_num fminimum_num"),
    ("FFL", "nexttoward"),
    ("CCC", "cpow"),
];

/// Splits off the suffix of a mathematical function, and gives its floating type.
pub(super) fn floating_forms(name: &[u8]) -> impl Iterator<Item = (&[u8], Type)> {
    const FORMS: [(&[u8], Type); 8] = [
        (b"", Type::DOUBLE),
        (b"f", Type::FLOAT),
        (b"l", Type::LONG_DOUBLE),
        (b"f32", Type::FLOAT),
        (b"f32x", Type::DOUBLE),
        (b"f64", Type::DOUBLE),
        (b"f64x", Type::LONG_DOUBLE),
        (b"f128", Type::FLOAT128),
    ];
    FORMS.into_iter().filter_map(move |(suffix, ty)| Some((name.strip_suffix(suffix)?, ty)))
}

/// The function behind a built-in, where that has another name.
pub(super) fn real_name(name: &[u8]) -> &[u8] {
    match name {
        b"powi" => b"__powidf2",
        b"powif" => b"__powisf2",
        b"powil" => b"__powixf2",
        _ => name,
    }
}

/// The encoded signature of a library function, and what `F` stands for in it.
pub(super) fn signature(name: &[u8]) -> Option<(&'static str, Type)> {
    let find = |table: &[(&'static str, &str)], name: &[u8]| {
        table.iter().find(|(_, names)| names.split(' ').any(|known| known.as_bytes() == name)).map(|row| row.0)
    };
    let plain = find(FUNCTIONS, name).map(|code| (code, Type::DOUBLE));
    plain.or_else(|| floating_forms(name).find_map(|(stem, ty)| Some((find(MATHEMATICS, stem)?, ty))))
}

/// What is true of an external function because of its name.
pub(super) fn known_flags(name: &[u8], freestanding: bool) -> Flags {
    match name {
        b"setjmp" | b"_setjmp" | b"__setjmp" | b"sigsetjmp" | b"__sigsetjmp" | b"savectx" | b"vfork"
        | b"getcontext" => Flags::RETURNS_TWICE,
        b"abort" | b"exit" | b"_exit" | b"_Exit" | b"longjmp" | b"_longjmp" | b"siglongjmp" if !freestanding => {
            Flags::NO_RETURN
        }
        b"alloca" => Flags::ALLOCA,
        b"strlen" if !freestanding => Flags::STRING_LENGTH,
        _ => Flags::default(),
    }
}

impl Parser<'_> {
    fn library_type(&mut self, name: &[u8]) -> Option<Type> {
        let (code, floating) = signature(name)?;
        let (types, wide_char) = (&mut self.unit.types, self.options.target.wide_char);
        let floating = if floating == Type::FLOAT128 { types.quad() } else { floating };
        let mut parts = code.bytes().filter(|&letter| letter != b'.').map(|letter| match letter {
            b'v' => Type::VOID,
            b'i' => Type::INT,
            b'l' => Type::LONG,
            b'q' => Type::LONG_LONG,
            b'z' => Type::SIZE,
            b'p' => Type::VOID_POINTER,
            b's' => Type::CHAR_POINTER,
            b'P' => types.pointer(Type::VOID.with(Qualifiers::CONST)),
            b'S' => types.pointer(Type::CHAR.with(Qualifiers::CONST)),
            b'a' if types.is_array(self.va_list) => types.pointer(types.innermost(self.va_list)),
            b'a' => self.va_list,
            b'I' => types.pointer(Type::INT),
            b'C' => types.complex(floating),
            b'c' => wide_char,
            b'w' => types.pointer(wide_char),
            b'W' => types.pointer(wide_char.with(Qualifiers::CONST)),
            b'f' => Type::FLOAT,
            b'd' => Type::DOUBLE,
            b'L' => Type::LONG_DOUBLE,
            _ => floating,
        });
        let (result, parameters) = (parts.next()?, parts.collect());
        let prototype = if code.ends_with('.') { Prototype::Variadic } else { Prototype::Fixed };
        Some(types.function(Signature { result, parameters, prototype, convention: Default::default() }))
    }

    /// The function that a call declares, with the library's prototype if it is the library's.
    pub(super) fn implicit_function(&mut self, name: Symbol, position: Position) -> GlobalId {
        if let Some(global) = *self.scopes.linked(name) {
            return global;
        }
        let unknown = Signature {
            result: Type::INT,
            parameters: Default::default(),
            prototype: Prototype::Absent,
            convention: Default::default(),
        };
        let ty = self.library_type(self.text(name).as_bytes()).unwrap_or_else(|| self.unit.types.function(unknown));
        let global = self.new_linked(name, ty, position, Linkage::External);
        self.unit[global].flags |= Flags::IMPLICIT;
        global
    }

    /// A library function with its own prototype, whatever the program has declared.
    pub(super) fn library_function(&mut self, name: &str, position: Position) -> Option<Expr> {
        let name = str::from_utf8(real_name(name.as_bytes())).ok()?;
        let ty = self.library_type(name.as_bytes())?;
        let is_quad = name == "__powixf2" && self.types().quad() == Type::LONG_DOUBLE;
        let symbol = self.intern(if is_quad { "__powitf2" } else { name });
        let global = self.implicit_function(symbol, position);
        self.unit[global].flags |= Flags::REFERENCED;
        let callee = self
            .types()
            .is_function(self.unit[global].ty)
            .then(|| self.node(ExprKind::Global(global), ty, position))?;
        self.unit.built_in_callees.insert(callee);
        Some(callee)
    }

    /// The result of a built-in whose arguments are constants, for those that static initialisers use.
    pub(super) fn fold_library_call(&self, function: GlobalId, arguments: &[Expr], result: Type) -> Option<u128> {
        let (unit, types) = (&self.unit, self.types());
        let (text, number) =
            (|index: usize| unit.string_behind(arguments[index]), |index: usize| unit.constant(arguments[index]));
        let integer = match self.spelling(unit[function].name?) {
            b"strlen" => text(0)?.len() as i128,
            b"strcmp" => text(0)?.cmp(text(1)?) as i128,
            b"strncmp" => {
                let [a, b] = [text(0)?, text(1)?].map(|it| Some(&it[..it.len().min(number(2)? as usize)]));
                a?.cmp(b?) as i128
            }
            b"memcmp" | b"bcmp" => {
                text(0)?.get(..number(2)? as usize)?.cmp(text(1)?.get(..number(2)? as usize)?) as i128
            }
            name @ (b"fmax" | b"fmaxf" | b"fmaxl" | b"fmin" | b"fminf" | b"fminl") => {
                let (a, b) = ((result, number(0)?), (result, number(1)?));
                let op = if name.starts_with(b"fmax") { BinaryOp::Greater } else { BinaryOp::Less };
                let keeps_first = types.fold_binary(op, a, b)? | types.fold_binary(BinaryOp::NotEqual, b, b)?;
                return Some(if keeps_first != 0 { a.1 } else { b.1 });
            }
            b"abs" | b"labs" | b"llabs" | b"imaxabs" => types.integer_value(result, number(0)?).abs(),
            b"copysign" | b"copysignf" | b"copysignl" | b"copysignf128" => {
                let sign = crate::constant::FloatFormat::of(types, result).sign();
                return Some(number(0)? & !sign | number(1)? & sign);
            }
            _ => return None,
        };
        Some(types.truncate(result, integer as u128))
    }
}
