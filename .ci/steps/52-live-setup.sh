need_agents
run_live live/setup.test.mjs
