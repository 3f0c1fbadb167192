//! The type, time and severity of a line. Those that tapline wrote are not parsed for them,
//! since even a borrowed struct takes nine times as long, and each streamed token passes here.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;
use tapline_core::aep::Severity;

use crate::lines::read_event;

const OPENING: &[u8] = br#"{"aep":"0.1","id":""#;
/// An id is a ULID.
const ID_BYTES: usize = 26;

/// No text can hold these, since its quotes are escaped.
static SEQ: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","seq":"#));
static SEVERITY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#","severity":""#));

pub(crate) struct LineHead<'a> {
    pub(crate) kind: Cow<'a, str>,
    time: Cow<'a, str>,
    severity: Result<Severity, &'a [u8]>,
}

impl<'a> LineHead<'a> {
    /// `None` if the line is no event or command.
    pub(crate) fn of(line: &'a [u8]) -> Option<Self> {
        Self::own(line).or_else(|| {
            let event = read_event(line, Severity::Debug)?;
            let severity = Ok(if event.is_command() { Severity::Info } else { event.severity() });
            Some(Self {
                kind: event.kind().to_owned().into(),
                time: event.time().to_owned().into(),
                severity,
            })
        })
    }

    /// `None` unless its members come in tapline's order, and it is no command.
    pub(crate) fn own(line: &'a [u8]) -> Option<Self> {
        let rest = line.strip_prefix(OPENING)?.get(ID_BYTES..)?;
        let (kind, rest) = text(rest.strip_prefix(br#"","type":""#)?)?;
        let (time, rest) = text(rest.strip_prefix(br#","time":""#)?)?;
        let head = Self { kind: kind.into(), time: time.into(), severity: Err(rest) };
        (!kind.starts_with("control.")).then_some(head)
    }

    /// A command counts as `info`, since it is never left out.
    pub(crate) fn severity(&self) -> Severity {
        self.severity.unwrap_or_else(|rest| {
            let find = || {
                let at = SEVERITY.find(rest)?;
                // Past a brace it would be the data's own.
                let envelope = Some(&rest[..at]).filter(|it| memchr::memchr(b'{', it).is_none())?;
                SEQ.find(envelope)?;
                text(&rest[at + SEVERITY.needle().len()..])?.0.parse().ok()
            };
            find().or_else(|| parsed_severity(rest)).unwrap_or(Severity::Info)
        })
    }

    pub(crate) fn unix_millis(&self) -> i64 {
        self.time.parse().map_or(0, Timestamp::as_millisecond)
    }
}

/// `rest` is the members after the time, each after its comma.
fn parsed_severity(rest: &[u8]) -> Option<Severity> {
    let object: serde_json::Value =
        serde_json::from_slice(&[b"{", rest.get(1..)?].concat()).ok()?;
    object.get("seq").and(object["severity"].as_str())?.parse().ok()
}

/// What comes before the next quote, and what comes after it.
fn text(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let end = memchr::memchr(b'"', bytes)?;
    Some((str::from_utf8(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_envelopes_severity_counts() {
        for (rest, severity) in [
            (r#""seq":1,"severity":"debug","data":{}"#, Severity::Debug),
            (r#""seq":1,"subject":"{","severity":"notice""#, Severity::Notice),
            (r#""seq":1,"data":{"a":1,"severity":"debug"}"#, Severity::Info),
            (r#""seq":1,"data":{"a":1,"severity":"debug"},"severity":"error""#, Severity::Error),
            (r#""seq":1,"subject":",\"severity\":\"debug""#, Severity::Info),
        ] {
            let id = "0".repeat(ID_BYTES);
            let line = format!(
                r#"{{"aep":"0.1","id":"{id}","type":"a.b","time":"1970-01-01T00:00:02Z","epoch":1,{rest}}}"#
            );
            let head = LineHead::own(line.as_bytes()).unwrap();
            assert_eq!((&*head.kind, head.unix_millis()), ("a.b", 2000));
            assert_eq!(head.severity(), severity, "{rest}");
        }
    }
}
