//! Draws scripts. It knows nothing of the machine's or the model's state: any step is legal anywhere.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::step::{Feed, Happening, Key, Order, Setup, Step, WriteResult};

pub(super) fn bridge() -> impl Strategy<Value = Setup> {
    setup(prop::bool::weighted(0.9).prop_map(|gate| Feed::Bridge { gate }))
}

pub(super) fn plugin() -> impl Strategy<Value = Setup> {
    setup(prop::bool::weighted(0.1).prop_map(|is_old| Feed::Plugin { is_old }))
}

fn setup(feed: impl Strategy<Value = Feed>) -> impl Strategy<Value = Setup> {
    (feed, any::<bool>(), prop::bool::weighted(0.9))
        .prop_map(|(feed, has_rules, takes_prompts)| Setup { feed, has_rules, takes_prompts })
}

/// Scripts whose every consequence the model predicts.
pub(super) fn modelled() -> impl Strategy<Value = Vec<Step>> {
    script(modelled_step())
}

/// Those, with torn crashes, a slow disk, hooks, deletions and the server's lists.
pub(super) fn any_script() -> impl Strategy<Value = Vec<Step>> {
    let happening = prop_oneof![
        6 => (0..8u8).prop_map(Happening::Prompt),
        6 => ask().prop_map(Happening::HeldHook),
        2 => Just(Happening::Aborted),
        1 => Just(Happening::Deleted),
    ];
    let step = prop_oneof![
        40 => modelled_step(),
        5 => agent(happening),
        2 => command(ask().prop_map(|ask| Order::Answer(ask, "allow"))),
        1 => Just(Step::Finish(WriteResult::Status(404))),
        1 => (0..6usize).prop_map(Step::CrashAfter),
        1 => Just(Step::SlowDisk),
        2 => Just(Step::FinishSyncs),
        2 => any::<bool>().prop_map(|busy| Step::AnswerLists { busy }),
    ];
    script(step)
}

pub(super) fn happening() -> impl Strategy<Value = Happening> {
    let stage = select(&["running", "completed", "error"][..]);
    prop_oneof![
        4 => Just(Happening::Busy),
        3 => Just(Happening::Idle),
        4 => ask().prop_map(Happening::Ask),
        2 => (ask(), option()).prop_map(|(ask, option)| Happening::Reply(ask, option)),
        1 => words().prop_map(Happening::Typed),
        2 => (0..3u8, stage).prop_map(|(call, stage)| Happening::Tool(call, stage)),
    ]
}

fn script(step: impl Strategy<Value = Step>) -> impl Strategy<Value = Vec<Step>> {
    let passage =
        prop_oneof![24 => step.prop_map(|step| vec![step]), 4 => race(), 2 => prompt_race()];
    vec(passage, 1..40).prop_map(|passages| passages.concat())
}

/// A command that is sure to be written, then what can follow it in any order. Single steps drawn
/// at random seldom get this far.
fn race() -> impl Strategy<Value = Vec<Step>> {
    let drawn =
        (session(), 0..20u8, 12..250u8, any::<bool>(), [option(), option()], [result(), result()]);
    drawn.prop_flat_map(|(session, ask, id, cancels, [chosen, replied], results)| {
        let agent = |happening| Step::Agent { session, happening };
        let order = if cancels { Order::Cancel } else { Order::Answer(ask, chosen) };
        let command = |sender, id| Step::Command { key: Key { sender, id }, session, order };
        let opening =
            [Step::FindAgent, agent(Happening::Busy), agent(Happening::Ask(ask)), command(0, id)];
        let sequel = vec![
            Step::Wait(Duration::from_secs(8)),
            Step::Finish(results[0]),
            Step::Finish(results[1]),
            agent(Happening::Reply(ask, replied)),
            agent(Happening::Idle),
            command(0, id),
            command(1, id + 1),
        ];
        followed_by(opening.into(), sequel)
    })
}

/// The same for a prompt, which someone sends a second time.
fn prompt_race() -> impl Strategy<Value = Vec<Step>> {
    let drawn = (session(), 12..250u8, [words(), words()], [result(), result()]);
    drawn.prop_flat_map(|(session, id, [sent, other], results)| {
        let agent = |happening| Step::Agent { session, happening };
        let order = Order::Prompt(sent);
        let command = |sender, id| Step::Command { key: Key { sender, id }, session, order };
        let read = Step::FinishRead(WriteResult::Status(200));
        let opening = vec![Step::FindAgent, command(0, id), read];
        let sequel = vec![
            Step::Wait(Duration::from_secs(8)),
            Step::Finish(results[0]),
            Step::Finish(results[1]),
            agent(Happening::Typed(sent)),
            agent(Happening::Typed(other)),
            command(1, id + 1),
            read,
        ];
        followed_by(opening, sequel)
    })
}

fn followed_by(opening: Vec<Step>, sequel: Vec<Step>) -> impl Strategy<Value = Vec<Step>> {
    let count = 0..=sequel.len();
    let sequel = subsequence(sequel, count).prop_shuffle();
    sequel.prop_map(move |sequel| [&opening[..], &sequel].concat())
}

fn modelled_step() -> impl Strategy<Value = Step> {
    let answer = (ask(), option()).prop_map(|(ask, option)| Order::Answer(ask, option));
    let wait = select(&[1, 1000, 4000, 5999, 7999, 8000, 14_999, 61_000][..])
        .prop_map(Duration::from_millis);
    prop_oneof![
        24 => agent(happening()),
        16 => command(prop_oneof![1 => Just(Order::Cancel), 2 => answer]),
        3 => command(words().prop_map(Order::Prompt)),
        6 => result().prop_map(Step::Finish),
        3 => result().prop_map(Step::FinishRead),
        4 => wait.prop_map(Step::Wait),
        2 => Just(Step::LoseAgent),
        8 => Just(Step::FindAgent),
        1 => Just(Step::ReconnectRelay),
        2 => Just(Step::Restart),
    ]
}

fn agent(happening: impl Strategy<Value = Happening>) -> impl Strategy<Value = Step> {
    (session(), happening).prop_map(|(session, happening)| Step::Agent { session, happening })
}

fn command(order: impl Strategy<Value = Order>) -> impl Strategy<Value = Step> {
    let key = (0..2u8, 0..12u8).prop_map(|(sender, id)| Key { sender, id });
    (key, session(), order).prop_map(|(key, session, order)| Step::Command { key, session, order })
}

fn result() -> impl Strategy<Value = WriteResult> {
    prop_oneof![
        2 => Just(WriteResult::Status(200)),
        2 => select(&[400, 500][..]).prop_map(WriteResult::Status),
        1 => select(&[WriteResult::Unreachable, WriteResult::Broken][..]),
    ]
}

fn session() -> impl Strategy<Value = usize> {
    select(&[0, 0, 0, 1][..])
}

fn ask() -> impl Strategy<Value = u8> {
    select(&[0, 0, 0, 1, 1, 2][..])
}

fn words() -> impl Strategy<Value = u8> {
    0..2u8
}

fn option() -> impl Strategy<Value = &'static str> {
    select(&["once", "once", "once", "reject"][..])
}
