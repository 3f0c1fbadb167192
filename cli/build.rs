//! Has the linker put the code that hooks and `up` run in one place. Linux maps code 64 KiB or more
//! at a time, so that spares `up` a fifth of its memory, and each hook some page faults.

fn main() {
    println!("cargo::rerun-if-changed=hot-code.ld");
    let variable = |name| std::env::var(name).unwrap_or_default();
    // LLD and GNU ld read such a script, and mold and gold do not.
    let has_usual_linker = variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if has_usual_linker && variable("PROFILE") == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/hot-code.ld", variable("CARGO_MANIFEST_DIR"));
    }
}
