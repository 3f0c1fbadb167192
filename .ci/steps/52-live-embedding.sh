need_agents
build
run_live live/embedding.test.mjs
