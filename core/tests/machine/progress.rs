//! What is told of a run while it goes on, and what its end says for a person who comes back.

use std::time::Duration;

use serde_json::{Value, json};
use tapline_core::aep::{Capture, Severity};

use crate::sim::{Host, bus, gated};

const PARTIAL: &str = "x.tapline.message.partial";

fn replying(capture: Capture) -> (Host, Value) {
    let mut config = gated();
    // As under `tapline up`.
    (config.capture, config.journal, config.min_severity) = (capture, true, Severity::Info);
    config.redaction.secrets.push("open sesame now".to_owned());
    let mut host = Host::running(config);
    let begun = bus::said("msg_2", "", json!({ "start": 1 }));
    let piece = begun["properties"]["part"]["id"].clone();
    host.bus([begun]);
    (host, piece)
}

fn write(host: &mut Host, piece: &Value, tokens: &[&str]) {
    let delta = |token| json!({ "partID": piece, "field": "text", "delta": token });
    host.bus(tokens.iter().map(|token| bus::event("message.part.delta", delta(token))));
    host.wait(Duration::from_millis(400));
}

#[test]
fn a_reply_shows_no_start_of_a_secret_that_has_spaces() {
    let (mut host, piece) = replying(Capture::Redacted);
    for token in ["Say open ", "sesame n", "ow to open ", "it "] {
        write(&mut host, &piece, &[token]);
    }
    let texts = Vec::from_iter(host.all(PARTIAL).into_iter().map(|it| &it["data"]["text"]));
    assert_eq!(
        texts,
        ["Say", "Say", "Say [REDACTED:secret] to", "Say [REDACTED:secret] to open it"]
    );
}

#[test]
fn a_title_shows_no_start_of_a_secret_that_has_spaces() {
    for length in 1..200 {
        let mut config = crate::hooks::agent("codex").config.clone();
        config.capture = Capture::Redacted;
        config.redaction.secrets.push("open sesame now".to_owned());
        let mut host = Host::new(config);
        let prompt = format!("{} open sesame now", "x".repeat(length));
        host.hook(json!({ "event": "UserPromptSubmit" }), json!({ "prompt": prompt }));
        let title = host.last("x.tapline.session.updated")["data"]["title"].take();
        assert!(
            title.as_str().is_some_and(|it| it.starts_with('x') && !it.contains("open")),
            "{title}"
        );
    }
}

#[test]
fn a_long_title_shows_no_start_of_a_secret() {
    let (mut host, _) = replying(Capture::Redacted);
    let mut created = bus::created();
    created["properties"]["info"]["title"] = format!("{} open sesame now", "é".repeat(250)).into();
    created["type"] = "session.updated".into();
    host.bus([created]);
    let title = host.last("x.tapline.session.updated")["data"]["title"].take();
    assert!(
        title.as_str().is_some_and(|it| it.starts_with('é') && !it.contains("open")),
        "{title}"
    );
}

#[test]
fn a_reply_shows_as_it_is_written_and_only_its_whole_is_journalled() {
    let (mut host, piece) = replying(Capture::Redacted);
    let journalled = host.appended.len();
    write(&mut host, &piece, &["I ", "am ", "do"]);
    write(&mut host, &json!("prt_reasoning"), &["thinking "]);
    write(&mut host, &piece, &["ne. ", "Use password = \"correct horse "]);
    write(&mut host, &piece, &["battery\" and ghp_abcdefghij"]);
    let texts = Vec::from_iter(host.all(PARTIAL).into_iter().map(|it| &it["data"]["text"]));
    let hidden = "I am done. Use password = \"[REDACTED:secret]\" and";
    assert_eq!(texts, ["I am", "I am done. Use password =", hidden]);

    write(&mut host, &piece, &["é ".repeat(40_000).as_str()]);
    let long = host.last(PARTIAL)["data"].take();
    assert!(long["truncated"] == true && long["text"].as_str().unwrap().len() <= 4096);
    assert_eq!(host.appended.len(), journalled);

    host.bus([bus::event("message.part.delta", json!({ "partID": piece, "delta": "end " }))]);
    host.bus([bus::said("msg_2", "The whole", json!({ "start": 1, "end": 2 }))]);
    host.wait_seconds(5);
    assert_eq!(host.all(PARTIAL).len(), 4, "nothing follows the whole reply");
}

#[test]
fn no_text_goes_out_below_redacted() {
    let (mut host, piece) = replying(Capture::Metadata);
    write(&mut host, &piece, &["Some ", "words "]);
    assert!(host.all(PARTIAL).is_empty());
}

#[test]
fn the_totals_show_while_the_run_is_open() {
    let mut host = Host::running(gated());
    for id in ["msg_2", "msg_3"] {
        let tokens = json!({ "input": 10, "output": 5, "cache": { "read": 90 } });
        host.bus([bus::message(
            json!({ "id": id, "role": "assistant", "tokens": tokens, "cost": 0.25 }),
        )]);
        host.wait_seconds(2);
    }
    let expected = json!({
        "gen_ai.usage.input_tokens": 200, "gen_ai.usage.cache_read.input_tokens": 180,
        "gen_ai.usage.output_tokens": 10, "cost": { "currency": "USD", "total": 0.5 },
    });
    assert_eq!(host.last("x.tapline.run.usage")["data"], expected);
    assert_eq!(host.all("x.tapline.run.usage").len(), 2);
}

#[test]
fn a_run_says_whether_it_ended_on_a_question_at_any_capture() {
    for (reply, asks) in [
        ("Done.\n\nShould I backfill the old orders too?\n", true),
        ("**Shall I push?** Let me know.", true),
        ("Which one?\n\n1. Keep it\n2. Drop it", true),
        ("要继续吗？", true),
        ("Why did it fail? The key was wrong.\n\nIt is fixed.", false),
        ("It is now `a ? b : c`, as at https://example.org/?q=1", false),
        ("```\nfoo()?\n```", false),
    ] {
        let (mut host, _) = replying(Capture::Metadata);
        host.bus([bus::said("msg_2", reply, json!({ "start": 1, "end": 2 }))]);
        host.bus(bus::idle());
        assert_eq!(host.last("run.finished")["data"]["question"] == true, asks, "{reply}");
    }
}
