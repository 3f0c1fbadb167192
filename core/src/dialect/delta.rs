//! A streamed token of OpenCode 1.x and Kilo, in exactly the form that they write it.
//!
//! Most frames are these. One that differs by a byte is left to the general decoder.

use serde::de::IgnoredAny;

use crate::moment::Frame;

pub(super) fn decode(json: &str) -> Option<Frame<'_>> {
    let (directory, event) = match text_after(json, r#"{"directory":""#) {
        Some((directory, rest)) => {
            let (_, rest) = text_after(rest, r#"","project":""#)?;
            (Some(directory), rest.strip_prefix(r#"","payload":"#)?)
        }
        None => (None, json),
    };
    let (_, rest) = text_after(event, r#"{"id":""#)?;
    let (session, rest) =
        text_after(rest, r#"","type":"message.part.delta","properties":{"sessionID":""#)?;
    let (_, rest) = text_after(rest, r#"","messageID":""#)?;
    let (_, rest) = text_after(rest, r#"","partID":""#)?;
    let rest = rest.strip_prefix(r#"","field":"text","delta":"#)?;
    let token = rest.strip_suffix(if directory.is_some() { "}}}" } else { "}}" })?;

    // Without a short circuit, the compiler checks many bytes at once.
    let head = &json.as_bytes()[..json.len() - rest.len()];
    let is_plain = head.iter().fold(true, |is, byte| is & (*byte >= b' ') & (*byte != b'\\'));
    (is_plain && serde_json::from_str::<IgnoredAny>(token).is_ok()).then(|| Frame {
        name: "message.part.delta".into(),
        session: Some(session.into()),
        directory: directory.filter(|directory| *directory != "global").map(Into::into),
        ..Frame::default()
    })
}

/// What lies between `opening` and the next quote, and the rest from that quote on.
#[inline(always)]
fn text_after<'a>(json: &'a str, opening: &str) -> Option<(&'a str, &'a str)> {
    let rest = json.strip_prefix(opening)?;
    rest.split_at_checked(memchr::memchr(b'"', rest.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::dialect::envelope;

    const PLAIN: &str = r#"{"id":"evt_1","type":"message.part.delta","properties":{"sessionID":"ses_1","messageID":"msg_1","partID":"prt_1","field":"text","delta":"a \"b\"\n"}}"#;

    fn frames() -> [String; 3] {
        let wrap =
            |folder| format!(r#"{{"directory":"{folder}","project":"p","payload":{PLAIN}}}"#);
        [PLAIN.to_owned(), wrap("/home/u"), wrap("global")]
    }

    /// Whether it is taken, which it must be as the general decoder does.
    fn is_taken(json: &str) -> bool {
        let Some(frame) = super::decode(json) else { return false };
        let general = envelope::decode(json).map(|(frame, _)| format!("{frame:?}"));
        assert_eq!(general.ok(), Some(format!("{frame:?}")), "{json}");
        true
    }

    #[test]
    fn the_agents_own_forms_are_taken() {
        assert!(frames().iter().all(|frame| is_taken(frame)));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn an_edited_frame_is_left_alone_or_read_as_the_general_decoder_does(
            frame in prop::sample::select(frames().to_vec()),
            at in any::<prop::sample::Index>(),
            removed in 0..3_usize,
            inserted in prop::sample::select(vec![
                "", "\"", "\\", "\\\"", "\\u0041", "\\x", "\n", "\u{1f}", "é", "}", " ", "\",\"a\":\"",
            ]),
        ) {
            let (mut frame, at) = (frame.clone(), at.index(frame.len()));
            frame.replace_range(at..frame.len().min(at + removed), inserted);
            is_taken(&frame);
        }
    }
}
