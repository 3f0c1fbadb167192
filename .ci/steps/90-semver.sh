# Programs written against the released library crates still compile.
released=184a4cb8bc1b88a996e9cb43af0c5f6bba909d24
if ! git cat-file -e "$released^{commit}" 2>/dev/null && ! git fetch --quiet origin "$released"; then
    not_run "the check of the public API" "Neither this clone nor its origin has commit $released."
    return
fi
need_cargo cargo-semver-checks 0.51.0
crates=(core host journal hooks relay tokio blocking)
work=$(realpath -m "${CARGO_TARGET_DIR:-target}")/released
mkdir -p "$work"
git archive "$released" | tar --extract --directory "$work"

# Left to itself, the tool builds every crate's dependencies anew, twice. JSON is an unstable output
# of rustdoc, and unlocking that for cargo as a whole would rebuild them too.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
chmod +x "$work/rustdoc"
export RUSTDOC=$work/rustdoc
export RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"
describe=(cargo doc --quiet --lib --no-deps --all-features --locked "${crates[@]/#/--package=tapline-}")
"${describe[@]}"
"${describe[@]}" --manifest-path "$work/Cargo.toml" --target-dir "$work/target"

# Until the version is raised, the tool would take any change for part of a major one.
for crate in "${crates[@]}"; do
    "$TAPLINE_TOOLS/cargo-semver-checks/bin/cargo-semver-checks" semver-checks --release-type minor \
        --baseline-rustdoc "$work/target/doc/tapline_$crate.json" \
        --current-rustdoc "$work/../doc/tapline_$crate.json" || is_broken=1
done
[[ -z ${is_broken-} ]]
