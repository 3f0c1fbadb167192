//! Which form each agent gets, and how much of it.

use serde_json::{Value, json};
use tapline_hooks::{Agent, Envelope, Event};

use crate::agent;

fn parsed(reply: &str) -> Value {
    serde_json::from_str(reply).unwrap()
}

#[test]
fn each_agent_gets_the_envelope_that_reaches_its_model() {
    let (plain, hso, none) = ("plain", "hookSpecificOutput", "suppress");
    let (camel, snake) = ("additionalContext", "additional_context");
    let expected = [
        ("claude", [plain, plain, hso, hso]),
        ("codex", [plain, plain, hso, hso]),
        ("gemini", [hso, hso, none, hso]),
        ("tabnine", [hso, hso, none, hso]),
        ("qwen", [hso, hso, none, hso]),
        ("devin", [hso, hso, none, hso]),
        ("copilot", [camel, camel, camel, camel]),
        ("cursor", [snake, none, none, snake]),
        ("opencode", [camel, camel, none, camel]),
        ("kilocode", [camel, camel, none, camel]),
        ("vibe", [none, none, none, "hook_specific_output"]),
    ];
    assert_eq!(expected.len(), Agent::all().count());
    for (name, envelopes) in expected {
        let chosen = Event::ALL.iter().map(|event| agent(name).envelope(*event, "text").name());
        assert_eq!(chosen.collect::<Vec<_>>(), [&envelopes[..], &[none, none]].concat(), "{name}");
    }
}

#[test]
fn empty_text_prints_nothing() {
    for agent in Agent::all() {
        for event in Event::ALL {
            assert_eq!(agent.render_context(*event, ""), "");
        }
    }
}

#[test]
fn plain_text_that_looks_like_json_is_wrapped() {
    for name in ["claude", "codex"] {
        assert_eq!(agent(name).render_context(Event::SessionStart, "a [b]"), "a [b]\n");
        for text in ["[tag] text", "{broken", " \n{\"decision\":\"block\"}"] {
            let inner = json!({ "hookEventName": "SessionStart", "additionalContext": text });
            let reply = agent(name).render_context(Event::SessionStart, text);
            assert_eq!(parsed(&reply), json!({ "hookSpecificOutput": inner }));
        }
    }
}

#[test]
fn text_is_cut_in_the_unit_that_the_agent_counts() {
    let sent = |name, text: &str| {
        let reply = parsed(&agent(name).render_context(Event::PostToolUse, text));
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
    };
    for (name, text) in [("claude", "漢".repeat(10_000)), ("codex", "é".repeat(5_000))] {
        assert_eq!(sent(name, &text), text);
        assert!(sent(name, &format!("{text}x")).contains("\n[tapline cut this text"));
    }
    let long = "😀".repeat(6_000);
    assert!((9_999..=10_000).contains(&sent("claude", &long).encode_utf16().count()));
    assert!((9_997..=10_000).contains(&sent("codex", &long).len()));
}

#[test]
fn each_agent_is_refused_a_tool_in_its_own_words() {
    let refusal = |name| parsed(&agent(name).render_refusal(Event::PreToolUse, "why").unwrap());
    let permission = json!({ "permissionDecision": "deny", "permissionDecisionReason": "why" });
    assert_eq!(refusal("copilot"), permission);
    for name in ["claude", "codex", "qwen"] {
        let mut inner = permission.clone();
        inner["hookEventName"] = json!("PreToolUse");
        assert_eq!(refusal(name), json!({ "hookSpecificOutput": inner }));
    }
    for name in ["gemini", "tabnine", "vibe"] {
        assert_eq!(refusal(name), json!({ "decision": "deny", "reason": "why" }));
    }
    for name in ["devin", "opencode", "kilocode"] {
        assert_eq!(refusal(name), json!({ "decision": "block", "reason": "why" }));
    }
    assert_eq!(refusal("cursor")["permission"], "deny");
    assert!(Agent::all().all(|agent| agent.render_refusal(Event::SessionStart, "why").is_none()));
}

#[test]
fn an_envelope_renders_without_an_agent() {
    let envelope = "hook_specific_output".parse::<Envelope>().unwrap();
    assert_eq!(
        envelope.render("a\n", ""),
        "{\"hook_specific_output\":{\"additional_context\":\"a\\n\"}}\n"
    );
    assert_eq!("Plain".parse::<Envelope>().ok(), None);
}
