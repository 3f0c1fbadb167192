need_agents
need_apt openssl openssl
run_live live/commands.test.mjs
