//! Checks the arguments of `printf` and its like against a literal format.

use super::{Parser, warnings};
use crate::ast::{Expr, GlobalId};
use crate::types::{Kind, Type, Types};

/// What a conversion reads.
#[derive(Clone, Copy)]
enum Wanted {
    Exactly(Type),
    Text { is_wide: bool },
    Pointer,
}

impl Wanted {
    /// Signedness is not checked, since the bits are the same.
    fn accepts(self, types: &Types, ty: Type) -> bool {
        match self {
            Self::Exactly(wanted) => {
                types.is_real(ty)
                    && types.is_float(ty) == types.is_float(wanted)
                    && types.size(ty) == types.size(wanted)
            }
            Self::Text { is_wide } => types.pointee(ty).is_some_and(|unit| match types.kind(unit) {
                Kind::Integer(_) => types.bytes(unit) == if is_wide { 4 } else { 1 },
                kind => kind == Kind::Void,
            }),
            Self::Pointer => types.is_pointer(ty),
        }
    }
}

/// What one conversion specification, without its `%`, reads, and how long it is. `None` if it is not valid.
fn specification(text: &[u8]) -> Option<(Vec<Wanted>, usize)> {
    let options = text.iter().take_while(|byte| b"-+ #0'I123456789.*".contains(byte)).count();
    let letters: &[u8] = if text.get(options) == Some(&b'w') { b"wf123468" } else { b"hlLqjzZt" };
    let length = &text[options..][..text[options..].iter().take_while(|byte| letters.contains(byte)).count()];
    let is_int = matches!(length, b"" | b"h" | b"hh" | b"w8" | b"w16" | b"w32" | b"wf8");
    let stars = text[..options].iter().filter(|&&byte| byte == b'*');
    let mut wanted: Vec<Wanted> = stars.map(|_| Wanted::Exactly(Type::INT)).collect();
    wanted.extend(match text.get(options + length.len())? {
        b'%' | b'm' => None,
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' if !is_int => Some(Wanted::Exactly(Type::LONG)),
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'c' | b'C' => Some(Wanted::Exactly(Type::INT)),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            Some(Wanted::Exactly(if length == b"L" { Type::LONG_DOUBLE } else { Type::DOUBLE }))
        }
        letter @ (b's' | b'S') => Some(Wanted::Text { is_wide: length == b"l" || *letter == b'S' }),
        b'p' | b'n' => Some(Wanted::Pointer),
        _ => return None,
    });
    Some((wanted, options + length.len() + 1))
}

impl Parser<'_> {
    /// The index of the format among a function's arguments, and that of the first value.
    fn format_places(&self, function: GlobalId) -> Option<(usize, usize)> {
        if let Some((format, first)) = self.unit[function].extras.as_ref().and_then(|extras| extras.printf_format) {
            return Some((format.checked_sub(1)? as usize, first.checked_sub(1)? as usize));
        }
        match self.spelling(self.unit[function].name?) {
            _ if self.options.freestanding => None,
            b"printf" => Some((0, 1)),
            b"fprintf" | b"sprintf" | b"dprintf" => Some((1, 2)),
            b"snprintf" => Some((2, 3)),
            _ => None,
        }
    }

    pub(super) fn check_format(&mut self, function: GlobalId, arguments: &[Expr]) -> Option<()> {
        let (format, first) = self.format_places(function)?;
        let (format, mut values) = (*arguments.get(format)?, arguments.get(first..)?.iter());
        // Numbered arguments are not checked.
        let text = self.unit.string_behind(format).filter(|text| !text.contains(&b'$'))?.to_vec();
        let (mut rest, position) = (&text[..], self.unit[format].position);
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            let Some((wanted, length)) = specification(&rest[start + 1..]) else {
                self.warn(warnings::FORMAT, position, "the format has an invalid conversion");
                return None;
            };
            let spelling = String::from_utf8_lossy(&rest[start..=start + length]);
            for wanted in wanted {
                let Some(&value) = values.next() else {
                    self.warn(warnings::FORMAT, position, format!("there is no argument for '{spelling}'"));
                    return None;
                };
                if !wanted.accepts(self.types(), self.ty(value)) {
                    let expected = match wanted {
                        Wanted::Exactly(ty) => self.show(ty),
                        Wanted::Text { is_wide } => if is_wide { "a wide string" } else { "a string" }.into(),
                        Wanted::Pointer => "a pointer".into(),
                    };
                    let message = format!(
                        "'{spelling}' expects {expected}, but the argument has type {}",
                        self.show(self.ty(value))
                    );
                    self.warn(warnings::FORMAT, self.unit[value].position, message);
                }
            }
            rest = &rest[start + 1 + length..];
        }
        let extra = *values.next()?;
        self.warn(warnings::FORMAT_EXTRA_ARGUMENTS, self.unit[extra].position, "the format does not use this argument");
        None
    }
}
