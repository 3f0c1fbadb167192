//! Reads `config.toml`. The whole file is checked, whichever settings a command goes on to use.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use toml_edit::{Document, TableLike, Value};

use crate::preferences::{Choice, Layer};
use crate::{Error, keys};

const MOST_BYTES: usize = 256 * 1024;

pub(crate) type Choices = BTreeMap<&'static str, Choice>;

/// A missing file chooses nothing.
pub(crate) fn read(path: &Path) -> Result<Choices, Error> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    match File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Choices::new())
        }
        Err(error) => Err(Error::setting(&name, error)),
        Ok(length) if length > MOST_BYTES => Err(Error::setting(&name, "it is over 256 KiB")),
        Ok(_) => parse(&name, &bytes),
    }
}

fn parse(name: &str, bytes: &[u8]) -> Result<Choices, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let place = |span: Option<Range<usize>>| {
        let before = bytes.iter().take(span.map_or(0, |span| span.start));
        format!("{name}, line {}", 1 + before.filter(|byte| **byte == b'\n').count())
    };
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::setting(&place(Some(error.valid_up_to()..bytes.len())), "save the file as UTF-8")
    })?;
    let document = Document::parse(text)
        .map_err(|error| Error::setting(&place(error.span()), error.message()))?;

    let mut choices = Choices::new();
    let mut tables: Vec<(String, &dyn TableLike)> = vec![(String::new(), document.as_table())];
    while let Some((prefix, table)) = tables.pop() {
        for (word, item) in table.iter() {
            let path = format!("{prefix}{word}");
            let key = keys::named(&path);
            if let Some(inner) = item.as_table_like().filter(|_| key.is_err()) {
                tables.push((path + ".", inner));
                continue;
            }
            let origin = place(table.key(word).and_then(toml_edit::Key::span));
            let key = key.map_err(|fault| Error::setting(&origin, fault))?;
            let text = match item.as_table_like() {
                Some(pairs) if key.kind.expected == keys::PAIRS.expected => pairs_as_text(pairs),
                _ => item.as_value().and_then(as_text),
            };
            let choice =
                Choice::new(key, Layer::File, format!("{origin}: {path}"), text.as_deref());
            choices.insert(key.name, choice?);
        }
    }
    Ok(choices)
}

/// The value as a variable would spell it.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Boolean(switch) => Some(switch.value().to_string()),
        Value::Array(names) => {
            Some(names.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => None,
    }
}

/// A name with dots, such as `deployment.environment`, is a table in a table to TOML.
fn pairs_as_text(pairs: &dyn TableLike) -> Option<String> {
    let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let values = pairs.get_values();
    let is_flat = pairs
        .iter()
        .all(|(_, item)| item.is_value() || item.as_table_like().is_some_and(TableLike::is_dotted));
    let texts = values.iter().map(|(keys, value)| {
        let name = keys.iter().map(|key| key.get()).collect::<Vec<_>>().join(".");
        Some(format!("{}={}", encoded(&name), encoded(&as_text(value)?)))
    });
    Some(texts.collect::<Option<Vec<_>>>().filter(|_| is_flat)?.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: impl AsRef<[u8]>) -> String {
        parse("config.toml", text.as_ref()).unwrap_err().to_string()
    }

    #[test]
    fn a_bom_crlf_and_comments_change_nothing() {
        let clean = "capture = 'redacted'\nport = 9\nsecret_names = ['A', 'B']\ncontrol = true\n";
        for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', " # é\r\n"))] {
            let choices = parse("", text.as_bytes()).unwrap();
            let texts: Vec<_> = choices.values().map(|choice| choice.text.as_str()).collect();
            assert_eq!(texts, ["redacted", "true", "9", "A,B"]);
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (mistake, words) in [
            ("oops = ", ""),
            ("port = 2", "duplicate"),
            ("capture = redacted", "quote"),
            ("capture = 'all'", "capture: expected one of none, metadata"),
            ("daemon_port = 70000", "a port"),
            ("accept_prompts = 1.5", "true or false"),
            ("retain_days = 0", "1 or more"),
            ("[capture]", "one of none"),
            ("captuer = 'full'", r#"nearest known one is "capture""#),
            ("accept-prompts = true", r#""accept_prompts""#),
            ("AEP_RETAIN_DAYS = 3", r#""retain_days""#),
            ("alerts.ntfy.topik = 'a'", r#""alerts.ntfy.topic""#),
            ("alerts.ntfy.topic = 'a/b'", "letters, digits"),
            ("alerts.webhook.url = 'host/path'", "an http or https URL"),
            ("tapline.notify = 'x'", r#""notify", which goes above"#),
        ] {
            let fault = fault(format!("\u{feff}port = 1\r\n\r\n{mistake}\r\n"));
            assert!(fault.starts_with("config.toml, line 3") && fault.contains(words), "{fault}");
        }
        assert_eq!(fault(b"\n# caf\xe9"), "config.toml, line 2: save the file as UTF-8");
        assert!(fault(format!("a = {}", "[".repeat(100_000))).contains("line 1"));
    }

    #[test]
    fn a_password_in_a_url_is_not_echoed() {
        assert!(!fault("relay = 'https://me:hunter2@host'").contains("hunter2"));
    }
}
