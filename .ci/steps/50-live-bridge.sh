need_agents
cargo build --workspace --locked
run_live live/bridge.test.mjs
