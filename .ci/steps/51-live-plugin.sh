need_agents
build
run_live live/plugin.test.mjs
