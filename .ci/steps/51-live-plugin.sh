need_agents
run_live live/plugin.test.mjs
