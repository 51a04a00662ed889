//! The scripts that stand for a library, such as `INPUT(libncurses.so.6 -ltinfo)`.

/// A file or a `-l` option.
#[derive(Debug, PartialEq)]
pub(super) struct Entry<'a> {
    pub name: &'a str,
    /// It is within `AS_NEEDED`.
    pub is_optional: bool,
}

/// `None` if the script does anything but list files.
pub(super) fn parse(bytes: &[u8]) -> Option<Vec<Entry<'_>>> {
    let (mut rest, mut entries) = (str::from_utf8(bytes).ok()?, Vec::new());
    let mut open = Vec::new();
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ',');
        if rest.is_empty() {
            return open.is_empty().then_some(entries);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/")?.1;
        } else if let Some(after) = rest.strip_prefix(')') {
            open.pop()?;
            rest = after;
        } else {
            let end = rest.find(|it: char| it.is_whitespace() || "(),".contains(it)).unwrap_or(rest.len());
            let (word, after) = rest.split_at(end);
            rest = after.trim_start();
            match (open.last(), word, rest.strip_prefix('(')) {
                (None, "INPUT" | "GROUP" | "OUTPUT_FORMAT", Some(after)) | (Some(_), "AS_NEEDED", Some(after)) => {
                    open.push(word);
                    rest = after;
                }
                (Some(&"OUTPUT_FORMAT"), _, None) => {}
                (Some(&list), name, None) => {
                    entries.push(Entry { name: name.trim_matches('"'), is_optional: list == "AS_NEEDED" });
                }
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_and_all_else_is_refused() {
        let text = b"/* A\n note */ OUTPUT_FORMAT(elf64-x86-64)\nGROUP ( /lib/a.so.6, -lb AS_NEEDED(c.so) )";
        let entries: Vec<_> = parse(text).unwrap().iter().map(|entry| (entry.name, entry.is_optional)).collect();
        assert_eq!(entries, [("/lib/a.so.6", false), ("-lb", false), ("c.so", true)]);
        for other in ["SECTIONS { }", "INPUT(a", "INPUT(a))", "a = b;", "/* open", "(", "INPUT((a))"] {
            assert_eq!(parse(other.as_bytes()), None, "{other}");
        }
    }
}
