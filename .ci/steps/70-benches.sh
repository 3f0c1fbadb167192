# Builds the benchmarks without optimisation. Their figures need a quiet machine: see benches/run.
cargo build --workspace --bins --bench mapping --locked
