# Debian installs the server outside a user's PATH.
export PATH=$PATH:/usr/sbin
need_apt nats-server nats-server
nats-server --version
# The relay's own tests again, each on two relays and a server, and those that only a fleet has.
TAPLINE_TEST_STORE=nats cargo test --workspace --locked --test relay -- --include-ignored --skip corpora::

need_agents
need_apt openssl openssl
need_npm browser playwright-core@1.64.1 ws@8
need_npm qr jsqr@1.4.0
build
run_live live/fleet-faults.test.mjs
run_live live/fleet.test.mjs
