#!/bin/bash
# Creates the users, their rights and the topics. It can be run again.
set -euo pipefail
cd "$(dirname "$0")"

# Not --password, which also replaces the one that rpk signs in with.
user() {
    rpk security user create "$1" -p "$2" --mechanism SCRAM-SHA-256 ||
        rpk security user update "$1" --new-password "$2" --mechanism SCRAM-SHA-256
}
user callstream "$KAFKA_PASSWORD"
user viewer "$KAFKA_VIEWER_PASSWORD"

grep '^[a-z]' acls.txt | while read -r name kind prefix operations; do
    resource=("--$kind" "$prefix" --resource-pattern-type prefixed)
    [ "$kind" != cluster ] || resource=(--cluster)
    rpk security acl create --allow-principal "User:$name" --operation "$operations" "${resource[@]}"
done

existing=$(rpk topic list)
grep '^[a-z]' topics.txt | while read -r topic settings; do
    if ! grep -q "^$topic " <<< "$existing"; then
        options=()
        for setting in $settings; do options+=(--topic-config "$setting"); done
        rpk topic create "$topic" --partitions "$PARTITIONS" "${options[@]}"
    fi
done
