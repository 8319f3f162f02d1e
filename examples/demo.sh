#!/usr/bin/env bash
# A short story in a scratch workspace. It stops if any command ends otherwise than the story says.
set -euo pipefail

workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
cp "$(dirname "$0")"/shop/orders.{yaml,csv} "$workspace"
cd "$workspace"

tell() { printf '\n# %s\n' "$1"; }

# Shows a command and runs it. It must exit with the given code.
step() {
  local code=0
  printf '$ %s\n' "$2"
  bash -c "$2" 2>&1 || code=$?
  if ((code != $1)); then
    echo "demo: that should have exited with $1, not $code" >&2
    exit 1
  fi
}

tell "A shop shares its orders with its suppliers, under this contract."
step 0 "cat orders.yaml"

tell "Order 1003 has a negative amount, so the write is refused."
step 1 "stipule write orders.yaml --input orders.csv --type 'amount=decimal(9,2)'"

tell "With that row set aside, it goes through."
step 0 "stipule write shop/orders --input orders.csv --on-violation exclude --excluded bad.parquet"
step 0 "stipule publish shop/orders --to public"

tell "Two suppliers run the same SQL. Each gets its own rows, and only support staff see addresses."
query="stipule query 'SELECT * FROM \"shop/orders\" ORDER BY order_id'"
step 0 "$query --tenant north --role support"
step 0 "$query --tenant south"

tell "A third caller wants the rows for advertising."
step 1 "$query --tenant adnet --purpose ads"

tell "All of that is in the audit log."
step 0 "stipule audit verify"
