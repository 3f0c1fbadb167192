need_agents
run_live live/facts.test.mjs live/gaps.test.mjs
