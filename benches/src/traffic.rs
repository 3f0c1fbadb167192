//! Makes traffic from one recorded turn of a real OpenCode, with fresh ids for each repeat.

use serde_json::Value;

const RECORDING: &str = include_str!("../../fixtures/recordings/opencode-1.19.5/realistic.sse");
const RECORDED_SESSION: &str = "ses_d51f8a71bffeVAULyo9hmWdGi5";
/// How the recording's ids of events, messages and parts begin.
const RECORDED_IDS: [&str; 3] = ["evt_2ae07", "msg_2ae07", "prt_2ae07"];

/// The frame with which a stream opens.
pub fn greeting() -> &'static str {
    RECORDING.split_inclusive("\n\n").next().expect("the recording has frames")
}

/// An id of the recorded length for the session with this number.
pub fn session_id(session: usize) -> String {
    format!("{}{session:06}", &RECORDED_SESSION[..24])
}

/// The frames of one turn, each with its blank line. Turn 0 creates the session.
pub fn turn(session: usize, turn: usize) -> Vec<String> {
    let mut text = RECORDING.replace(RECORDED_SESSION, &session_id(session));
    for prefix in RECORDED_IDS {
        text = text.replace(prefix, &format!("{}{turn:05}", &prefix[..4]));
    }
    text = text.replace(r#""callID":""#, &format!(r#""callID":"{turn}"#));
    // A todo is known by its words.
    text = text.replace("Step ", &format!("Step {turn}."));
    let frames = text.split_inclusive("\n\n").skip(1);
    frames.filter(|frame| turn == 0 || !is(frame, "session.created")).map(str::to_owned).collect()
}

/// `turns` turns of each session. The sessions stream at once, so their frames alternate.
pub fn interleaved(sessions: usize, turns: usize) -> impl Iterator<Item = String> {
    (0..turns).flat_map(move |number| {
        let mut streams: Vec<_> =
            (0..sessions).map(|session| turn(session, number).into_iter()).collect();
        (0..sessions).cycle().map_while(move |session| streams[session].next())
    })
}

/// Whether the frame carries a piece of streamed text.
pub fn is_delta(frame: &str) -> bool {
    is(frame, "message.part.delta")
}

fn is(frame: &str, kind: &str) -> bool {
    frame.contains(&format!(r#""type":"{kind}""#))
}

/// The JSON in a frame.
pub fn json(frame: &str) -> &str {
    frame.strip_prefix("data: ").expect("a frame is one data line").trim_end()
}

/// Puts about `bytes` more of source code at the start of the frame's `member`, if it has one.
pub fn lengthen(frame: &str, member: &str, bytes: usize) -> String {
    let line =
        Value::from("    println!(\"a line of the usual length, with quotes\");\n").to_string();
    let line = &line[1..line.len() - 1];
    let opening = format!(r#""{member}":""#);
    frame.replacen(&opening, &format!("{opening}{}", line.repeat(bytes / line.len())), 1)
}
