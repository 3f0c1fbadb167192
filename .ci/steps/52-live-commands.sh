need_agents
need_apt openssl openssl
build
run_live live/commands.test.mjs
