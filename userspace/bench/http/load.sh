#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Usage: load.sh SECONDS SERVER [ARGUMENT...]
# Puts a server under wrk on loopback, and prints the figures. It waits for the server's end, so that
# the server's peak memory counts as its own.
set -euo pipefail
seconds=$1
shift
coproc exec "$@"
server=$COPROC_PID
trap 'kill "$server"; wait "$server" || true' EXIT
read -r port <&"${COPROC[0]}"
wrk --threads 1 --connections 16 --duration "$seconds" --script "$(dirname "$0")/report.lua" \
	"http://127.0.0.1:$port/products?q=kettle" | tail -n 1
