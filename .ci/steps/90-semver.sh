# Programs written against the released library crates still compile.
released=d1019651b1b9d648ec3dabf09636460f9aea4132
if ! git cat-file -e "$released^{commit}" 2>/dev/null && ! git fetch --quiet origin "$released"; then
    not_run "the check of the public API" "Neither this clone nor its origin has commit $released."
    return
fi
need_cargo cargo-semver-checks 0.51.0
crates=(alerts blocking client core hooks host journal policy record relay serve setup tokio)
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$target/released
rm -rf "$work"
mkdir -p "$work"/{old,new}
git archive "$released" | tar --extract --touch --directory "$work"
# Under a version of their own, they share the checkout's compiled dependencies and overwrite nothing.
sed --in-place '/^version = /s/"$/+released"/' "$work/Cargo.toml"

# Left to itself, the tool builds every crate's dependencies anew, twice. JSON is an unstable output
# of rustdoc, and unlocking that for cargo as a whole would rebuild them too.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
chmod +x "$work/rustdoc"
export RUSTDOC=$work/rustdoc
export RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"
# The packages and features are those of the lint step, whose work this takes up.
describe=(cargo doc --quiet --workspace --no-deps --lib --all-features --target-dir "$target")
"${describe[@]}" --locked
mv "$target"/doc/tapline_*.json "$work/new"
"${describe[@]}" --manifest-path "$work/Cargo.toml"
mv "$target"/doc/tapline_*.json "$work/old"

# Until the version is raised, the tool would take any change for part of a major one.
for crate in "${crates[@]}"; do
    "$TAPLINE_TOOLS/cargo-semver-checks/bin/cargo-semver-checks" semver-checks --release-type minor \
        --baseline-rustdoc "$work/old/tapline_$crate.json" \
        --current-rustdoc "$work/new/tapline_$crate.json" || is_broken=1
done
[[ -z ${is_broken-} ]]
