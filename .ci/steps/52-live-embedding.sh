need_agents
run_live live/embedding.test.mjs
