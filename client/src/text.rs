//! Showing other people's text on a terminal, where it must stay text.

use std::fmt::Write as _;
use std::time::Duration;

/// `text` on one line, with whatever could steer a terminal or mislead a reader spelt out.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_deceptive(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The same JSON value on one line, safe for a terminal. Ordinary events keep their bytes.
pub fn escaped_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        // A bare tab can only stand between tokens.
        if character == '\t' || !is_deceptive(character) {
            shown.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            write!(shown, "\\u{unit:04x}").ok();
        }
    }
    shown
}

/// Such as `850ms`, `42s` or `3h 5m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn is_deceptive(character: char) -> bool {
    let reorders = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let is_invisible = matches!(
        character,
        '\u{ad}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    );
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}')
        || reorders
        || is_invisible
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelt_out() {
        assert_eq!(escaped("a\x1b[2J\r\n\u{9b}\u{202e}b"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}b");
        assert_eq!(escaped("grep \"é\\d\" 日本語 👩‍💻"), "grep \"é\\d\" 日本語 👩‍💻");
    }

    #[test]
    fn escaped_json_is_the_same_value() {
        let value = json!({ "prompt": "a\x1b\x7f\u{9b}\u{202e}\u{e0041}" });
        let shown = escaped_json(&value.to_string());
        assert!(shown.bytes().all(|byte| byte.is_ascii_graphic()), "{shown}");
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
    }

    #[test]
    fn durations_keep_two_units_at_most() {
        let shown = [850, 42_900, 65_000, 11_100_000].map(Duration::from_millis).map(duration);
        assert_eq!(shown, ["850ms", "42s", "1m 5s", "3h 5m"]);
    }
}
