need_agents
need_npm node22 node@22
need_npm claude @anthropic-ai/claude-code@2.1.358
need_npm codex @openai/codex@0.177.3
need_npm copilot @github/copilot@1.0.102
need_npm gemini @google/gemini-cli@0.72.0
need_npm qwen @qwen-code/qwen-code@0.24.4
need_apt jq jq
need_apt rg ripgrep # OpenCode 1.0 would download it.
need_apt shellcheck shellcheck

# Vibe needs Python 3.12. Without micromamba to bring one, its tests say that they were skipped.
if command -v micromamba >/dev/null; then
    python=$TAPLINE_TOOLS/python3.12
    [[ -x $python/bin/python3 ]] || micromamba create -q -y -p "$python" -c conda-forge python=3.12
    PATH=$python/bin:$PATH need_pip vibe mistral-vibe==3.0.2
fi

cargo test --workspace --locked --test hooks -- --ignored
build
run_live live/hooks-agents.test.mjs live/hooks-guards.test.mjs live/hooks-plugin.test.mjs
