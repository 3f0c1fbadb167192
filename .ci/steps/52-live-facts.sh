need_agents
build
run_live live/facts.test.mjs live/gaps.test.mjs
