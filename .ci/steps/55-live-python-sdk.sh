need_npm opencode-1 opencode-ai@1.19.5
need_pip python-sdk --pre agenteventprotocol-sdk==0.1.0.dev1
build
run_live live/python-sdk.test.mjs
