need_agents
cargo build --workspace --locked --bins --examples
run_live live/embedding.test.mjs
