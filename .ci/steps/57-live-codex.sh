need_pinned codex
need_apt tmux tmux
if has_shared tools/check-stream "the check of Codex's journals against AEP's schemas"; then
    need_pip check-stream jsonschema
fi
build
run_live live/codex.test.mjs
