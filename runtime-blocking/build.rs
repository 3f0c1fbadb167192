//! As `tapline`'s own build script, for `tapline-mini`. Each published crate needs a copy.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=hot-code.ld");
    println!("cargo::rerun-if-env-changed=MOLD_PATH"); // Set by `mold -run`.
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    if target != "x86_64-unknown-linux-gnu" || variable("PROFILE") != "release" {
        return;
    }
    let script = format!("-T{}/hot-code.ld", variable("CARGO_MANIFEST_DIR"));
    // LLD and GNU ld read such a script, and mold and gold do not. Only a trial tells which is used.
    let trial = Command::new(variable("RUSTC"))
        .args([
            "build.rs",
            "--edition=2024",
            "--target",
            &target,
            "--out-dir",
            &variable("OUT_DIR"),
        ])
        .args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg(format!("-Clink-arg={script}"))
        .output();
    if trial.is_ok_and(|trial| trial.status.success()) {
        println!("cargo::rustc-link-arg-bins={script}");
    }
}
