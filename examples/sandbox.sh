#!/usr/bin/env bash
# Prints the path of a new temporary folder that holds the sample files. The guides start with: cd "$(examples/sandbox.sh)"
set -euo pipefail

examples=$(dirname "$0")
sandbox=$(mktemp -d)
cp -r "$examples"/shop/*.{csv,yaml} "$examples"/functions/* "$examples/sales" "$examples/warehouse" "$sandbox"
echo "$sandbox"
