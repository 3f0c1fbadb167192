need_agents
need_apt openssl openssl
need_apt pebble pebble
need_npm qr jsqr@1.4.0
build
run_live live/devices.test.mjs
