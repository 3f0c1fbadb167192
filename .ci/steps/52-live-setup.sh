need_agents
cargo build --workspace --locked --bins --examples
run_live live/setup.test.mjs
