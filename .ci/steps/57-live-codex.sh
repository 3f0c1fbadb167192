need_npm codex @openai/codex@0.177.3
need_apt tmux tmux
if has_shared tools/check-stream "the check of Codex's journals against AEP's schemas"; then
    need_pip check-stream jsonschema
fi
build
run_live live/codex.test.mjs
