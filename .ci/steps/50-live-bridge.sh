need_agents
build
run_live live/bridge.test.mjs
