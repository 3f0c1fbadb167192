need_agents
need_apt chromium chromium
need_npm browser playwright-core@1.64.1 ws@8
build
run_live live/inbox*.test.mjs
