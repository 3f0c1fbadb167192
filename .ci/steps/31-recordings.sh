need_pip check-stream jsonschema
PATH=$TAPLINE_TOOLS/check-stream/bin:$PATH
cargo test --workspace --locked --lib -- --ignored mapping::corpora
cargo test --workspace --locked --test map -- --ignored
