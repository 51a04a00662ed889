//! GCC's templates: `%0` and its modifiers, `%%`, `%=`, and the choice between dialects.

use super::Assembled;

/// A template's text in its first dialect, with `operand(number, modifier)` for each operand that it names.
pub(super) fn expand(
    template: &str,
    has_dialects: bool,
    operand: &mut dyn FnMut(usize, Option<char>) -> Assembled<String>,
) -> Assembled<String> {
    let (mut text, mut characters) = (String::new(), template.chars().peekable());
    // Inside `{a|b}`, whether the first choice has ended.
    let mut choice: Option<bool> = None;
    while let Some(character) = characters.next() {
        match (character, choice) {
            ('{', None) if has_dialects => choice = Some(false),
            ('|', Some(_)) => choice = Some(true),
            ('}', Some(_)) => choice = None,
            (_, Some(true)) => {}
            ('%', _) => match characters.next_if(|next| "%{|}=".contains(*next)) {
                // Labels are local to their statement, so any number is unique.
                Some('=') => text.push('0'),
                Some(escaped) => text.push(escaped),
                None => {
                    let modifier = characters.next_if(char::is_ascii_alphabetic);
                    let digits: String = std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
                    text += &operand(digits.parse().map_err(|_| "expected an operand's number after `%`")?, modifier)?;
                }
            },
            _ => text.push(character),
        }
    }
    Ok(text)
}
