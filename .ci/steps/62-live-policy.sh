need_agents
need_npm node22 node@22
need_npm claude @anthropic-ai/claude-code@2.1.358
need_npm codex @openai/codex@0.177.3
need_npm copilot @github/copilot@1.0.102
need_npm gemini @google/gemini-cli@0.72.0
need_npm qwen @qwen-code/qwen-code@0.24.4
need_apt tmux tmux
build
run_live live/policy.test.mjs
