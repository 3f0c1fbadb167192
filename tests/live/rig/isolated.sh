#!/bin/sh
# Runs a command with an empty environment in a network namespace that has only loopback (Linux).
#   isolated.sh COMMAND [ARGUMENT...]
[ "$(id -u)" = 0 ] || map=--map-root-user
# OpenCode 2's service has a fixed port among those that Linux hands out, and cannot start for a minute
# after a connection has had it. A container may forbid reserving it.
exec unshare $map --net sh -c '
    echo 49374 >/proc/sys/net/ipv4/ip_local_reserved_ports
    ip link set lo up && exec env -i PATH="$PATH" "$@"' sh "$@"
