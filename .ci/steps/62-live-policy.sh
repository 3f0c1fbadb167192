need_agents
need_pinned node22 claude codex copilot gemini qwen
need_apt tmux tmux
build
run_live live/policy.test.mjs
