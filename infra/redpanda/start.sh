#!/bin/bash
# rpk rewrites its configuration, so it gets a copy and not the mounted files.
set -eu

settings=$(</config/redpanda.yaml)
echo "${settings//@ADMIN_PASSWORD@/"$ADMIN_PASSWORD"}" > /etc/redpanda/redpanda.yaml
cp /config/bootstrap.yaml /etc/redpanda/.bootstrap.yaml

export RP_BOOTSTRAP_USER="admin:$ADMIN_PASSWORD:SCRAM-SHA-256"
exec rpk redpanda start --check=false --overprovisioned --smp=1 --memory=2G
