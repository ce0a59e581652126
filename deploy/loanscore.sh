#!/bin/sh
# `loanscore` inside the image. It is the entry point, and also what `docker compose exec` finds.
set -eu

[ ! -r /secrets/api-key ] || export LOANSCORE_API_KEYS="${LOANSCORE_API_KEYS:-$(cat /secrets/api-key)}"
[ ! -r /secrets/read-key ] || export LOANSCORE_READ_KEYS="${LOANSCORE_READ_KEYS:-$(cat /secrets/read-key)}"
[ ! -r /secrets/database-password ] || export PGPASSWORD="$(cat /secrets/database-password)"

# Versions are private to whoever trained them. Started as root, become that user for good.
user=$(id -u)
become=
if [ "$user" = 0 ]; then
    owned=$LOANSCORE_MODELS/registry.json
    [ -e "$owned" ] || owned=$LOANSCORE_MODELS
    user=$(stat -c %u "$owned")
    become="setpriv --reuid $user --regid $(stat -c %g "$owned") --clear-groups"
    become="$become --inh-caps=-all --bounding-set=-all --no-new-privs"
fi

# All that is written outside the registry goes to the volume, so the root can be read-only. The
# kernels are compiled here, at first start, because a cache from another processor is no use.
export HOME="/var/lib/loanscore/$user"
export LOANSCORE_STATE="${LOANSCORE_STATE:-/var/lib/loanscore/log}"
export NUMBA_CACHE_DIR="$HOME/numba" MPLCONFIGDIR="$HOME/matplotlib" TMPDIR="$HOME"
$become mkdir -p -m 700 "$HOME"
exec $become /opt/loanscore/bin/loanscore "$@"
