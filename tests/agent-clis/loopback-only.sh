#!/bin/sh
# Runs a command in a new network namespace that has only loopback, so that it can reach no real model. Linux only.
set -eu
if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND [ARGUMENT...]" >&2
    exit 2
fi

raise_loopback='PATH=$PATH:/usr/sbin:/sbin ip link set lo up'
if [ "$(id -u)" -eq 0 ]; then
    exec unshare --net sh -ec "$raise_loopback"'; exec "$@"' sh "$@"
fi

# The command keeps the caller's user id, and none of the capabilities that raising the interface takes.
exec unshare --user --map-current-user --keep-caps --net \
    sh -ec "$raise_loopback"'; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"' sh "$@"
