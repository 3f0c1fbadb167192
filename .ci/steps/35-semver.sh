# Programs written against the released library crates still compile.
released=184a4cb8bc1b88a996e9cb43af0c5f6bba909d24
if ! git cat-file -e "$released^{commit}" 2>/dev/null && ! git fetch --quiet origin "$released"; then
    not_run "the check of the public API" "Neither this clone nor its origin has commit $released."
    return
fi
need_cargo cargo-semver-checks 0.51.0
# Until the version is raised, the tool would take any change for part of a major one.
for crate in core host journal hooks relay tokio blocking; do
    crates+=(--package "tapline-$crate")
done
"$TAPLINE_TOOLS/cargo-semver-checks/bin/cargo-semver-checks" semver-checks \
    --baseline-rev "$released" --release-type minor "${crates[@]}"
