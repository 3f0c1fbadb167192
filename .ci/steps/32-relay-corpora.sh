if has_shared aep/fixtures "AEP's relay corpora"; then
    cargo test --workspace --locked --lib --test relay -- --ignored --skip capture::corpora --skip fleet::
fi
