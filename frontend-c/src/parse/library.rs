//! What the compiler knows of the C library: the prototypes behind `__builtin_NAME` and implicit declarations, and
//! which functions return twice or never.

use super::Parser;
use crate::ast::{Expr, ExprKind, Flags, GlobalId, Linkage};
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::{Prototype, Qualifiers, Signature, Type};

/// Each signature is the result and then the parameters: `v`oid, `i`nt, `l`ong, long long (`q`), si`z`e_t, `p`ointer,
/// `s`tring, their constant forms `P` and `S`, v`a`_list, and `.` for an ellipsis.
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
    ("iS", "puts"),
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
    ("CC", "conj cproj csqrt cexp clog csin ccos ctan"),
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
        let types = &mut self.unit.types;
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
        let ty = self.library_type(name.as_bytes())?;
        let symbol = self.intern(name);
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
            b"abs" | b"labs" | b"llabs" | b"imaxabs" => types.integer_value(result, number(0)?).abs(),
            b"copysign" | b"copysignf" => {
                let sign = 1 << (8 * types.bytes(result) - 1);
                return Some(number(0)? & !sign | number(1)? & sign);
            }
            _ => return None,
        };
        Some(types.truncate(result, integer as u128))
    }
}
