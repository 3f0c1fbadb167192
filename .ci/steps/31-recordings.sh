if has_shared aep/fixtures "AEP's mapping and redaction corpora"; then
    cargo test --workspace --locked --lib --test machine -- --ignored capture::corpora pins::
fi
if has_shared observed/recordings "the full recordings" && has_shared tools/check-stream "the full recordings"; then
    need_pip check-stream jsonschema
    PATH=$TAPLINE_TOOLS/check-stream/bin:$PATH cargo test --workspace --locked --test map -- --ignored
fi
