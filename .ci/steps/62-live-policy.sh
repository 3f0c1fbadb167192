need_agents
need_pinned node22 claude codex copilot gemini qwen
need_apt tmux tmux
run_live live/policy.test.mjs
