need_agents
need_npm opencode-1.2 opencode-ai@1.2.27
need_npm opencode-1.14 opencode-ai@1.14.48
build
run_live live/releases.test.mjs
