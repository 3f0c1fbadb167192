need_agents
cargo build --workspace --locked --bins --examples
run_live live/facts.test.mjs live/gaps.test.mjs
