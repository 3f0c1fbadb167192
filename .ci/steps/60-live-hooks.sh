need_agents
cargo build --workspace --locked --bins --examples
run_live live/hooks-plugin.test.mjs
