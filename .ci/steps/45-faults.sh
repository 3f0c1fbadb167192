# Faults on real processes of both runtimes. Most of these tests wait, so several run at once.
need_apt openssl openssl
has_shared tools/check-stream "the check of journals after faults" || true
need_pip check-stream jsonschema
cargo build -p tapline -p tapline-blocking --features tapline-blocking/tls --locked
PATH=$TAPLINE_TOOLS/check-stream/bin:$PATH TAPLINE_BIN=$(realpath "${CARGO_TARGET_DIR:-target}")/debug \
    cargo test -p tapline-scenarios --test faults --locked -- --ignored --test-threads 4
