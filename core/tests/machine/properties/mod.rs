//! Properties over generated histories. They are seeded, so every run tries the same cases.
//!
//! To search further: `PROPTEST_CASES=20000 PROPTEST_RNG_SEED=2 cargo test -p tapline-core properties`.

mod agent;
mod audit;
mod generate;
mod model;
mod secrets;
mod step;
mod terminal;
mod world;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestCaseResult};
use serde_json::Value;
use tapline_core::{Config, Mode};

use crate::sim::{DIRECTORY, Host, bridge, bus, daemon, gated, outline, text};
use model::Model;
use step::{Happening, Step};
use world::{SESSIONS, World};

/// `proptest!` puts its own variables over these.
fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// A bridge, a daemon, or both in one.
fn any_config() -> impl Strategy<Value = Config> {
    (select(vec![gated(), gated(), bridge(Mode::Primary), daemon()]), any::<bool>()).prop_map(
        |(mut config, plugins)| {
            config.plugins |= plugins;
            config
        },
    )
}

/// The events of a session that the model predicts, in its words.
fn said(events: &[Value], session: &str) -> Vec<String> {
    let is_modelled = |event: &&Value| {
        let kinds = ["run.", "attention.", "control."];
        event["session"] == session
            && kinds.iter().any(|kind| text(&event["type"]).starts_with(kind))
    };
    let word = |event: &Value| match text(&event["cause"]) {
        command if command.starts_with('c') => format!("{} {command}", outline(event)),
        _ => outline(event),
    };
    events.iter().filter(is_modelled).map(word).collect()
}

fn follow_model(config: Config, gate: bool, has_rules: bool, script: Vec<Step>) -> TestCaseResult {
    let (mut world, mut model) = (World::new(config), Model::new(gate, has_rules));
    if has_rules {
        world.enforce_rules(None);
    }
    for step in script {
        let seen = world.host.events.len();
        let finished = world.play(step);
        model.apply(step, world.host.clock, finished);
        let machine_said = SESSIONS.map(|session| said(&world.host.events[seen..], session));
        prop_assert_eq!(machine_said, model.take_said(), "at {:?}", step);
    }
    world.wind_down();
    Ok(())
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_bridge_says_what_the_model_says(gate in prop::bool::weighted(0.9), has_rules: bool, script in generate::modelled()) {
        let mut config = bridge(Mode::Primary);
        (config.control, config.relay) = (gate, true);
        follow_model(config, gate, has_rules, script)?;
    }

    /// Its lost links and restarts end things by guess, which the audit and the agent's truth check.
    #[test]
    fn a_plugin_says_what_the_model_says(has_rules: bool, mut script in generate::modelled()) {
        script.retain(|step| !matches!(step, Step::LoseAgent | Step::Restart));
        let mut config = daemon();
        config.relay = true;
        follow_model(config, true, has_rules, script)?;
    }

    #[test]
    fn hooks_do_what_their_model_says(name in select(&["claude-code", "codex"][..]), steps in vec(terminal::step(), 1..50)) {
        terminal::play(name, &steps);
    }

    #[test]
    fn every_history_passes_the_audit(mut config in any_config(), has_rules: bool, script in generate::any_script()) {
        config.relay = true;
        let mut world = World::new(config);
        if has_rules {
            world.enforce_rules(Some(std::time::Duration::from_secs(45)));
        }
        for step in script {
            world.play(step);
        }
        world.wind_down();
    }

    #[test]
    fn what_is_pending_is_what_the_agent_waits_on(layout in agent::layout(), acts in vec(agent::act(), 1..60)) {
        agent::play(layout, &acts);
    }

    #[test]
    fn any_chunking_and_line_end_give_the_same_effects(
        happenings in vec(generate::happening(), 1..12),
        line_end in select(&["\n", "\r\n", "\r"][..]),
        cuts in vec(any::<Index>(), 0..200),
    ) {
        let events = happenings.into_iter().flat_map(|happening| world::events(happening, ""));
        let clean: String = events.map(|event| format!(": hi\ndata: {}\n\n", bus::within(DIRECTORY, event))).collect();
        let (mut whole, mut chunked) = (Host::attached(gated()), Host::attached(gated()));
        whole.stream_bytes(clean.as_bytes());

        let body = clean.replace('\n', line_end).into_bytes();
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(body.len())).chain([0, body.len()]).collect();
        cuts.sort();
        cuts.windows(2).for_each(|ends| chunked.stream_bytes(&body[ends[0]..ends[1]]));
        prop_assert_eq!(whole.journal, chunked.journal);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(2) })]

    /// A machine's `Debug` text shows all that it holds, so its length stands for its memory.
    #[test]
    fn state_stops_growing(config in any_config(), mut script in generate::any_script()) {
        script.retain(|step| {
            let ends_a_session = matches!(step, Step::Agent { happening: Happening::Deleted, .. });
            !ends_a_session && !matches!(step, Step::Restart | Step::CrashAfter(_))
        });
        script.truncate(30);
        let mut world = World::new(config);
        // The first rounds fill the memories of 256 recent ids.
        let [earlier, later] = [100..360, 360..500].map(|rounds| {
            for round in rounds {
                world.salt = format!("-{round}");
                for step in &script {
                    world.play(*step);
                }
            }
            world.wind_down();
            world.fill_ledger();
            format!("{:?}", world.host.machine).len()
        });
        // Counters gain digits.
        prop_assert!(later < earlier + earlier / 100, "it grew from {} to {}", earlier, later);
    }
}
