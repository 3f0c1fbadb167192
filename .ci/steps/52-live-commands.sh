need_agents
need_apt openssl openssl
cargo build --workspace --locked --bins
run_live live/commands.test.mjs
