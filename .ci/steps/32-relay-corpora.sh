cargo test --package tapline-relay -- --ignored
