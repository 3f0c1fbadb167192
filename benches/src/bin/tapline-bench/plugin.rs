//! What the plugin adds to a turn of a real OpenCode.

use std::process::Command;

use tapline_benches::table::{self, Target};

use crate::program::{self, path_in};
use crate::samples::median;

pub(crate) fn turn() {
    let mut isolated = Command::new("sh");
    isolated.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../live/rig/isolated.sh")).arg("env");
    for name in ["TAPLINE_BIN", "TAPLINE_SHARED", "TAPLINE_TOOLS"] {
        isolated.arg(format!("{name}={}", path_in(name, "").display()));
    }
    let printed = program::output(isolated.arg("node").arg(program::script("plugin-turn.mjs")), "");
    let [with, without]: [Vec<f64>; 2] = serde_json::from_str(&printed).unwrap();
    let measure = "A turn of OpenCode with the plugin and `tapline up`; with neither";
    table::compare(measure, "ms", median(&with), median(&without), Target::None);
}
