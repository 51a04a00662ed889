//! GCC's templates: `%0` and its modifiers, `%%`, `%=`, and the choice between dialects.

use super::Assembled;

/// The modifier that names 16 bytes of the frame's scratch memory, from the offset that follows it. Only a target's
/// own additions to a template have it.
pub const SCRATCH: char = '\u{1}';

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    /// A number and a modifier.
    Operand(usize, Option<char>),
    Unique,
}

/// A template in its first dialect.
#[derive(Clone, Debug, Default)]
pub struct Template(Vec<Piece>);

impl Template {
    /// Reads one. Where it has no dialects, braces are text.
    pub fn new(template: &str, has_dialects: bool) -> Assembled<Self> {
        let (mut pieces, mut text, mut characters) = (Vec::new(), String::new(), template.chars().peekable());
        // Inside `{a|b}`, whether the first choice has ended.
        let mut choice: Option<bool> = None;
        while let Some(character) = characters.next() {
            match (character, choice) {
                ('{', None) if has_dialects => choice = Some(false),
                ('|', Some(_)) => choice = Some(true),
                ('}', Some(_)) => choice = None,
                (_, Some(true)) => {}
                ('%', _) => match characters.next_if(|next| "%{|}=;*".contains(*next)) {
                    Some('=') => pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Unique]),
                    Some(escaped) => text.push(escaped),
                    None => {
                        let modifier = characters.next_if(|&it| it.is_ascii_alphabetic() || it == SCRATCH);
                        let digits: String = std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
                        let number = digits.parse().map_err(|_| "expected an operand's number after `%`")?;
                        pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Operand(number, modifier)]);
                    }
                },
                _ => text.push(character),
            }
        }
        pieces.push(Piece::Text(text));
        Ok(Template(pieces))
    }

    /// Adds lines before it and after it, which are templates with no dialects.
    pub fn surround(&mut self, before: &str, after: &str) -> Assembled {
        self.0.splice(..0, Self::new(&format!("{before}\n"), false)?.0);
        self.0.extend(Self::new(&format!("\n{after}"), false)?.0);
        Ok(())
    }

    /// Puts the template that `replacement` gives, for a number and a modifier, in place of each operand.
    pub fn replace(&mut self, mut replacement: impl FnMut(usize, Option<char>) -> Option<String>) -> Assembled {
        for piece in std::mem::take(&mut self.0) {
            match piece {
                Piece::Operand(number, modifier) if let Some(text) = replacement(number, modifier) => {
                    self.0.extend(Self::new(&text, false)?.0);
                }
                other => self.0.push(other),
            }
        }
        Ok(())
    }

    /// The number and modifier of each operand that it names.
    pub(super) fn operands(&self) -> impl Iterator<Item = (usize, Option<char>)> {
        self.0
            .iter()
            .filter_map(|it| if let Piece::Operand(number, modifier) = *it { Some((number, modifier)) } else { None })
    }

    /// Its text, with `unique` for `%=`.
    pub(super) fn expand(
        &self,
        unique: &str,
        operand: &mut dyn FnMut(usize, Option<char>) -> Assembled<String>,
    ) -> Assembled<String> {
        let mut text = String::new();
        for piece in &self.0 {
            match *piece {
                Piece::Text(ref plain) => text += plain,
                Piece::Operand(number, modifier) => text += &operand(number, modifier)?,
                Piece::Unique => text += unique,
            }
        }
        Ok(text)
    }
}
