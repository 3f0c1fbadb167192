# Three NATS servers and two relays, on ports 8787 and 8788 of loopback. NOT RUN: no container engine
# has started this file. See docs/guide/fleet.md.
#   export AEP_TOKEN=$(openssl rand -hex 24)
#   docker compose --file packaging/compose.yaml up --build
# NATS asks for no login here, and only these containers reach it.
name: tapline

x-nats: &nats
  image: docker.io/library/nats:2.9
  restart: unless-stopped
  entrypoint:
    - /nats-server
    - --jetstream
    - --store_dir=/data
    - --cluster_name=tapline
    - --cluster=nats://0.0.0.0:6222
    - --routes=nats://nats-1:6222,nats://nats-2:6222,nats://nats-3:6222

x-relay: &relay
  build:
    context: ..
    dockerfile: packaging/Containerfile
  restart: unless-stopped
  depends_on: [nats-1, nats-2, nats-3]
  environment:
    AEP_NATS: nats://nats-1,nats://nats-2,nats://nats-3
    AEP_REPLICAS: "3"
    AEP_TOKEN: ${AEP_TOKEN:?set it to a long random secret}

services:
  nats-1:
    <<: *nats
    command: [--name=nats-1]
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    command: [--name=nats-2]
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    command: [--name=nats-3]
    volumes: ["nats-3:/data"]
  relay-1:
    <<: *relay
    ports: ["127.0.0.1:8787:8787"]
  relay-2:
    <<: *relay
    ports: ["127.0.0.1:8788:8787"]

volumes:
  nats-1:
  nats-2:
  nats-3:
