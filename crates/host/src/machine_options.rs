//! The flags of every command that runs a machine.

use clap::builder::PossibleValuesParser;
use serde::Serialize;
use tapline_core::Profile;

/// Which agent, how much of its content is kept, and whether it takes prompts.
#[derive(Debug, Clone, Default, clap::Args, Serialize)]
pub struct MachineOptions {
    /// The agent [default: opencode]
    #[arg(long, value_parser = profile_parser())]
    profile: Option<String>,
    /// How much content events carry; redacted adds titles, prompts and replies [variable: AEP_CAPTURE] [default: metadata]
    #[arg(long, value_name = "LEVEL", value_parser = ["none", "metadata", "redacted", "full"])]
    capture: Option<String>,
    /// Let commands send the agent prompts, with which they can make it do anything [variable: AEP_ACCEPT_PROMPTS]
    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    accept_prompts: Option<bool>,
}

/// What commands may make a bridge write to the agent's server.
#[derive(Debug, Clone, Default, clap::Args, Serialize)]
pub struct ControlOptions {
    /// Let commands answer the server's permissions and cancel its runs [variable: AEP_OPENCODE_SSE_CONTROL]
    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    control: Option<bool>,
    /// Let commands answer its questions too. Needs --control
    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    answer_questions: Option<bool>,
}

/// Reads the value of a `--profile` flag.
pub fn profile_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(Profile::ALL.iter().map(|profile| profile.name))
}
