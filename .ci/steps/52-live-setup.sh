need_agents
build
run_live live/setup.test.mjs
