//! Changing keys of `config.toml` in place, so that every other byte stays.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use toml_edit::{Document, TomlError};

/// The file as it was found, and as it was left. `None` is no file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edit {
    before: Option<String>,
    pub(super) after: String,
}

impl Edit {
    /// Gives each key its value, which is TOML. An `earlier` edit of the file becomes part of this.
    pub(super) fn new(
        current: Option<String>,
        earlier: Option<&Self>,
        values: &[(&str, String)],
    ) -> Result<Self, TomlError> {
        let mut after = current.clone().unwrap_or_default();
        for (key, value) in values {
            set(&mut after, key, Some(value))?;
        }
        let before = earlier.map_or(Ok(current.clone()), |earlier| earlier.undo(current))?;
        Ok(Self { before, after })
    }

    /// The file without this edit. What the user has changed since then stays.
    pub(super) fn undo(&self, current: Option<String>) -> Result<Option<String>, TomlError> {
        let Some(mut text) = current else { return Ok(None) };
        if text == self.after {
            return Ok(self.before.clone());
        }
        let before = self.before.as_deref().unwrap_or_default();
        for (key, _) in Document::parse(&self.after)?.iter() {
            if value(&text, key)? == value(&self.after, key)? {
                set(&mut text, key, value(before, key)?)?;
            }
        }
        Ok(Some(text))
    }
}

/// Where a key starts, and where its value is.
fn find(text: &str, key: &str) -> Result<Option<(usize, Range<usize>)>, TomlError> {
    let document = Document::parse(text)?;
    let entry = document.get_key_value(key).filter(|(_, item)| item.is_value());
    Ok(entry.and_then(|(key, item)| Some((key.span()?.start, item.span()?))))
}

fn value<'a>(text: &'a str, key: &str) -> Result<Option<&'a str>, TomlError> {
    Ok(find(text, key)?.map(|(_, value)| &text[value]))
}

fn set(text: &mut String, key: &str, value: Option<&str>) -> Result<(), TomlError> {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    match (find(text, key)?, value) {
        (Some((_, old)), Some(value)) => text.replace_range(old, value),
        (Some((start, old)), None) => {
            let rest = text[old.end..].trim_start_matches([' ', '\t']);
            let end = text.len() - rest.strip_prefix(ending).unwrap_or(rest).len();
            text.replace_range(start..end, "");
        }
        (None, Some(value)) => {
            let is_mid_line =
                !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n');
            let gap = if is_mid_line { ending } else { "" };
            text.push_str(&format!("{gap}{key} = {value}{ending}"));
        }
        (None, None) => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, earlier: Option<&Edit>) -> Edit {
        let values =
            [("capture", "\"redacted\"".to_owned()), ("accept_prompts", "true".to_owned())];
        Edit::new(Some(text.to_owned()), earlier, &values).unwrap()
    }

    #[test]
    fn a_file_keeps_its_mark_line_ends_and_comments() {
        let saved = "\u{feff}# Mine\r\ncapture  =  'none' # why\r\nport = 1";
        let edit = edit(saved, None);
        let expected = "\u{feff}# Mine\r\ncapture  =  \"redacted\" # why\r\nport = 1\r\naccept_prompts = true\r\n";
        assert_eq!(edit.after, expected);
        assert_eq!(edit.undo(Some(expected.to_owned())).unwrap().unwrap(), saved);
    }

    #[test]
    fn later_changes_outlive_an_undo() {
        let first = edit("capture = 'none'\n", None);
        let undone = |edit: &Edit, text: &str| edit.undo(Some(text.to_owned())).unwrap().unwrap();
        assert_eq!(
            undone(&first, "capture = 'full'\naccept_prompts = true\n"),
            "capture = 'full'\n"
        );

        let changed = "capture = \"redacted\"\n# Above\naccept_prompts = true # beside\nport = 1\n";
        let expected = "capture = 'none'\n# Above\n# beside\nport = 1\n";
        assert_eq!(undone(&first, changed), expected);
        assert_eq!(undone(&edit(changed, Some(&first)), changed), expected);
    }
}
