need_agents
run_live live/bridge.test.mjs
