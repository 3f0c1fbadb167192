//! Reads `config.toml`. The whole file is checked, whichever settings a command goes on to use.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::{Value, json};
use toml_edit::{Document, TableLike};

use super::{Entry, Layer, Values};
use crate::{Error, files};

const MOST_BYTES: u64 = 256 * 1024;

/// A missing file chooses nothing.
pub(super) fn read(path: &Path) -> Result<Vec<Entry>, Error> {
    let name = path.display().to_string();
    let bytes =
        files::read_within(path, MOST_BYTES).map_err(|cause| Error::setting(&name, cause))?;
    bytes.map_or(Ok(Vec::new()), |bytes| parse(&name, &bytes))
}

fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Entry>, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let place = |span: Option<Range<usize>>| {
        format!("{name}, line {}", files::line_at(bytes, span.map_or(0, |span| span.start)))
    };
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::setting(&place(Some(error.valid_up_to()..bytes.len())), "save the file as UTF-8")
    })?;
    let document = Document::parse(text)
        .map_err(|error| Error::setting(&place(error.span()), error.message()))?;

    let (mut entries, known) = (Vec::new(), json!(Values::default()));
    let mut tables = vec![(String::new(), document.as_table() as &dyn TableLike, &known)];
    while let Some((prefix, table, fields)) = tables.pop() {
        for (word, item) in table.iter() {
            let key = format!("{prefix}{word}");
            let line = place(table.key(word).and_then(toml_edit::Key::span));
            let (origin, field) = (format!("{line}: {key}"), fields.get(word));
            match (item.as_table_like(), field.map(is_table)) {
                // The key inside a table that is unknown says best what was meant.
                (Some(inner), Some(true) | None) => tables.push((key + ".", inner, &fields[word])),
                (None, Some(true)) => return Err(Error::setting(&origin, "expected a table")),
                (None, None) => return Err(Error::setting(&line, unknown(&key, &known))),
                (_, Some(false)) => {
                    let value = item.clone().into_value().ok();
                    let value =
                        value.and_then(|it| Value::deserialize(it.into_deserializer()).ok());
                    entries.push(Entry::new(Layer::File, &key, origin, value.unwrap_or_default())?);
                }
            }
        }
    }
    Ok(entries)
}

/// Whether this default is that of a struct. A map, whose keys the user chooses, is empty.
fn is_table(default: &Value) -> bool {
    default.as_object().is_some_and(|fields| !fields.is_empty())
}

/// A sentence that names the nearest key.
fn unknown(key: &str, known: &Value) -> String {
    let path = &key[..key.floor_char_boundary(64)];
    let word = path.rsplit('.').next().unwrap_or_default().to_lowercase();
    let likeness = |known: &String| match known.contains('.') {
        true => strsim::jaro_winkler(path, known),
        false => strsim::jaro_winkler(word.trim_start_matches("aep_"), known),
    };
    let nearest = keys("", known).into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let nearest = nearest.unwrap_or_default();
    let is_misplaced = key.contains('.') && word == nearest;
    let place = if is_misplaced { ", which goes above the first [table]" } else { "" };
    format!("unknown key {key:?}; the nearest known one is {nearest:?}{place}")
}

fn keys(prefix: &str, table: &Value) -> Vec<String> {
    let below = |(word, field)| match is_table(field) {
        true => keys(&format!("{prefix}{word}."), field),
        false => vec![format!("{prefix}{word}")],
    };
    table.as_object().into_iter().flatten().flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: impl AsRef<[u8]>) -> String {
        parse("config.toml", text.as_ref()).unwrap_err().to_string()
    }

    #[test]
    fn printing_the_settings_shows_no_token() {
        let entries = parse("config.toml", b"alerts.ntfy.token = 'hunter2'").unwrap();
        let printed = format!("{:?}", super::super::Preferences::of(entries).unwrap());
        assert_eq!(printed, r#"["config.toml, line 1: alerts.ntfy.token"]"#);
    }

    #[test]
    fn a_bom_crlf_and_comments_change_nothing() {
        let clean = "capture = 'redacted'\nport = 9\nsecret_names = ['A', 'B']\ncontrol = true\n";
        for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', " # é\r\n"))] {
            let values = super::super::values("", &parse("", text.as_bytes()).unwrap()).unwrap();
            let Values { capture, control, port, secret_names, .. } = values;
            assert_eq!(
                json!([capture, control, port, secret_names]),
                json!(["redacted", true, 9, ["A", "B"]])
            );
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
            ("profile = 'claude-code'", "profile: expected opencode or kilocode"),
            ("alerts = 1", "alerts: expected a table"),
            ("buffer = 1979-05-27", "a number of events"),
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
        assert!(!fault("alerts.webhook = 'https://host/hunter2'").contains("hunter2"));
    }
}
