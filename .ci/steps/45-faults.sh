# Faults on real processes of both runtimes. Most of these tests wait, so several run at once.
need_apt openssl openssl
need_checker "the check of journals after faults"
build --features tapline-blocking/tls
PATH=$TAPLINE_TOOLS/check-stream/bin:$PATH TAPLINE_BIN=$(realpath "${CARGO_TARGET_DIR:-target}")/debug \
    cargo test --workspace --features tapline-blocking/tls --test faults --locked -- --ignored --test-threads 4
