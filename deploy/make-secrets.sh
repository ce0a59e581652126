#!/bin/sh
# Make each secret that is not there yet.
set -eu
umask 077
cd /secrets
for name in api-key read-key database-password; do
    if [ ! -s "$name" ]; then
        python3 -c 'import secrets; print(secrets.token_hex(32))' > "$name.new"
        mv "$name.new" "$name"
    fi
done
chmod 644 read-key # Prometheus runs as nobody.
