cargo test --workspace --locked --lib --test relay -- --ignored --skip mapping::corpora
