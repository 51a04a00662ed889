//! Tokens, and the one table of punctuators and keywords.

use crate::options::{Options, Standard};
use crate::source::Position;
use crate::symbol::Symbol;

/// A token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    /// What it is.
    pub kind: TokenKind,
    /// A set of [`Token::LINE_START`] and the like.
    pub flags: u8,
    /// Its spelling. Numbers, strings and characters are undecoded, with their prefixes, quotes and suffixes.
    pub symbol: Symbol,
    /// Where it starts.
    pub position: Position,
}

const _: () = assert!(size_of::<Token>() == 12);

impl Token {
    /// The token is the first on its line.
    pub const LINE_START: u8 = 1;
    /// White space or a comment comes before the token.
    pub const SPACE_BEFORE: u8 = 2;
    /// The token names a macro, but was met inside that macro's expansion and so never expands.
    pub const NO_EXPAND: u8 = 4;

    /// A token with no flags.
    #[inline]
    pub const fn new(kind: TokenKind, symbol: Symbol, position: Position) -> Self {
        Self { kind, flags: 0, symbol, position }
    }
}

/// The dialects in which a spelling is a keyword.
#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    C99,
    C23,
    Gnu,
    GnuOrC99,
    GnuOrC23,
}

/// One way to write a punctuator or a keyword.
pub(crate) struct Spelling {
    pub(crate) text: &'static str,
    pub(crate) kind: TokenKind,
    /// `None` for every dialect.
    only: Option<Dialect>,
}

impl Spelling {
    /// What this spelling is in the dialect of `options`.
    pub fn kind_under(&self, options: &Options) -> TokenKind {
        let is_gnu = !options.strict && !options.no_gnu_keywords;
        let reserved = self.only.is_none_or(|dialect| match dialect {
            Dialect::C99 => options.standard >= Standard::C99,
            Dialect::C23 => options.standard >= Standard::C23,
            Dialect::Gnu => is_gnu,
            Dialect::GnuOrC99 => is_gnu || options.standard >= Standard::C99,
            Dialect::GnuOrC23 => is_gnu || options.standard >= Standard::C23,
        });
        if reserved { self.kind } else { TokenKind::Identifier }
    }
}

macro_rules! token_kinds {
    (@only) => { None };
    (@only $dialect:ident) => { Some(Dialect::$dialect) };
    ($($kind:ident = $first:literal $(in $first_dialect:ident)? $(| $text:literal $(in $dialect:ident)?)*,)*) => {
        /// What a [`Token`] is. Every spelling of a keyword, GNU's too, has the same kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TokenKind {
            /// The end of the translation unit. It repeats for ever.
            End,
            /// A name that is no keyword.
            Identifier,
            /// A preprocessing number, which may yet prove to be no valid constant.
            Number,
            /// A character constant.
            Character,
            /// A string literal.
            String,
            /// Starts a pragma. Its tokens follow, up to a [`TokenKind::LineEnd`].
            Pragma,
            /// The end of a directive's line. The parser sees it only after a [`TokenKind::Pragma`].
            LineEnd,
            /// A stray byte, or a quote that its line does not close. The parser never sees one.
            Other,
            $(#[doc = concat!("`", $first, "`")] $kind,)*
        }

        impl TokenKind {
            /// The usual spelling of a punctuator or keyword; a few words for any other kind.
            pub const fn describe(self) -> &'static str {
                match self {
                    Self::End => "end of input",
                    Self::Identifier => "identifier",
                    Self::Number => "number",
                    Self::Character => "character constant",
                    Self::String => "string literal",
                    Self::Pragma => "#pragma",
                    Self::LineEnd => "end of line",
                    Self::Other => "stray character",
                    $(Self::$kind => $first,)*
                }
            }
        }

        /// Every spelling of every punctuator and keyword. The index of each is its [`Symbol`].
        pub(crate) const SPELLINGS: &[Spelling] = &[$(
            Spelling { text: $first, kind: TokenKind::$kind, only: token_kinds!(@only $($first_dialect)?) },
            $(Spelling { text: $text, kind: TokenKind::$kind, only: token_kinds!(@only $($dialect)?) },)*
        )*];
    };
}

token_kinds! {
    LeftParen = "(",
    RightParen = ")",
    LeftBracket = "[" | "<:",
    RightBracket = "]" | ":>",
    LeftBrace = "{" | "<%",
    RightBrace = "}" | "%>",
    Dot = ".",
    Arrow = "->",
    PlusPlus = "++",
    MinusMinus = "--",
    Ampersand = "&",
    Star = "*",
    Plus = "+",
    Minus = "-",
    Tilde = "~",
    Bang = "!",
    Slash = "/",
    Percent = "%",
    ShiftLeft = "<<",
    ShiftRight = ">>",
    Less = "<",
    Greater = ">",
    LessEqual = "<=",
    GreaterEqual = ">=",
    EqualEqual = "==",
    BangEqual = "!=",
    Caret = "^",
    Pipe = "|",
    AmpersandAmpersand = "&&",
    PipePipe = "||",
    Question = "?",
    Colon = ":",
    Semicolon = ";",
    Ellipsis = "...",
    Equal = "=",
    StarEqual = "*=",
    SlashEqual = "/=",
    PercentEqual = "%=",
    PlusEqual = "+=",
    MinusEqual = "-=",
    ShiftLeftEqual = "<<=",
    ShiftRightEqual = ">>=",
    AmpersandEqual = "&=",
    CaretEqual = "^=",
    PipeEqual = "|=",
    Comma = ",",
    Hash = "#" | "%:",
    HashHash = "##" | "%:%:",

    Alignas = "_Alignas" | "alignas" in C23,
    Alignof = "_Alignof" | "__alignof" | "__alignof__" | "alignof" in C23,
    Asm = "__asm__" | "__asm" | "asm" in Gnu,
    Atomic = "_Atomic",
    Attribute = "__attribute__" | "__attribute",
    Auto = "auto",
    AutoType = "__auto_type",
    BitInt = "_BitInt" | "_ExtInt",
    Bool = "_Bool" | "bool" in C23,
    Break = "break",
    Case = "case",
    Char = "char",
    Complex = "_Complex" | "__complex" | "__complex__",
    Const = "const" | "__const" | "__const__",
    Constexpr = "constexpr" in C23,
    Continue = "continue",
    Default = "default",
    Do = "do",
    Double = "double",
    Else = "else",
    Enum = "enum",
    Extension = "__extension__",
    Extern = "extern",
    False = "false" in C23,
    Float = "float",
    Float128 = "__float128",
    Float16 = "_Float16",
    For = "for",
    Generic = "_Generic",
    Goto = "goto",
    If = "if",
    Imag = "__imag__" | "__imag",
    Imaginary = "_Imaginary",
    Inline = "inline" in GnuOrC99 | "__inline" | "__inline__",
    Int = "int",
    Int128 = "__int128",
    Label = "__label__",
    Long = "long",
    Noreturn = "_Noreturn",
    Nullptr = "nullptr" in C23,
    Real = "__real__" | "__real",
    Register = "register",
    Restrict = "restrict" in C99 | "__restrict" | "__restrict__",
    Return = "return",
    Short = "short",
    Signed = "signed" | "__signed" | "__signed__",
    Sizeof = "sizeof",
    Static = "static",
    StaticAssert = "_Static_assert" | "static_assert" in C23,
    Struct = "struct",
    Switch = "switch",
    ThreadLocal = "_Thread_local" | "__thread" | "thread_local" in C23,
    True = "true" in C23,
    Typedef = "typedef",
    Typeof = "typeof" in GnuOrC23 | "__typeof" | "__typeof__",
    TypeofUnqual = "typeof_unqual" in C23 | "__typeof_unqual" | "__typeof_unqual__",
    Union = "union",
    Unsigned = "unsigned",
    Void = "void",
    Volatile = "volatile" | "__volatile" | "__volatile__",
    While = "while",
}

impl TokenKind {
    /// Whether this is a keyword.
    #[inline]
    pub const fn is_keyword(self) -> bool {
        self as u8 >= Self::Alignas as u8
    }

    /// Whether this is an identifier or a keyword, either of which can name an attribute.
    #[inline]
    pub const fn is_word(self) -> bool {
        matches!(self, Self::Identifier) || self.is_keyword()
    }
}
