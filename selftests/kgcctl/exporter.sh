#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# `metrics --listen`, and the rules and the dashboard that go with it. All is on loopback.
. "$(dirname "$0")/lib/tap.sh"
. "$(dirname "$0")/lib/manual.sh"

SERVERS=$KGC_CACHE/servers

# listen ADDRESS [PREFIX...]: sets $exporter and $address.
listen() {
	: >"$TMPDIR/said"
	spawn "${@:2}" kgcctl metrics --listen "$1" 2>>"$TMPDIR/said"
	exporter=$!
	eventually grep -q serving "$TMPDIR/said"
	address=$(sed -n '1s|.*http://\(.*\)/metrics|\1|p' "$TMPDIR/said")
}

# answers STATUS PATH [CURL-OPTION...]
answers() {
	local status

	status=$(curl --silent --noproxy '*' --max-time 60 --output "$OUT" --write-out '%{http_code}' \
		"${@:3}" "http://$address$2")
	[[ $status == "$1" ]] || fail "$2: status $status, not $1"
}

has_ended() {
	[[ ! -e /proc/$1 ]] || grep -sq '^State:.Z' "/proc/$1/status"
}

reader() {
	local children

	read -r children _ <"/proc/$exporter/task/$exporter/children" || true
	echo "$children"
}

test_each_scrape_is_fresh_and_all_else_is_refused() {
	local reader

	listen 0
	[[ $address == 127.0.0.1:* ]]
	answers 200 /metrics
	start "$SUBJECT" graph
	answers 200 "/metrics?ignored" --dump-header "$TMPDIR/head"
	prints_text "kgc_committed_bytes{pid=\"$pid\""
	grep -q '^Content-Type: text/plain; version=0.0.4' "$TMPDIR/head"
	kill -KILL "$pid"
	eventually has_ended "$pid"
	answers 200 /metrics
	[[ $(<"$OUT") != *"pid=\"$pid\""* ]]

	answers 404 /
	answers 501 /metrics --request DELETE
	answers 413 /metrics --data x --request GET
	answers 400 /metrics --header "Long: $(printf %9000s .| tr ' ' x)"
	grep -q $'^CapPrm:\t0*$' "/proc/$exporter/status"

	reader=$(reader)
	kill "$exporter"
	eventually has_ended "$reader"
}

test_addresses_are_read_as_people_write_them() {
	native_only
	for each in :0 localhost:0 "[127.0.0.1]:0"; do
		listen "$each"
		[[ $address == 127.0.0.1:* || $address == "[::1]:"* ]]
	done
	refused $FAILED "cannot listen on $address: Address already in use" \
		kgcctl metrics --listen "$address"
	refused $USAGE "the port: 65536 is not between" kgcctl metrics --listen 65536
	refused $USAGE "the port: 'http' is not" kgcctl metrics --listen 127.0.0.1:http
}

test_idle_clients_hold_up_nobody_for_long() {
	local held=() fd

	native_only
	listen 0 prlimit --nofile=16
	exec {fd}<>"/dev/tcp/${address/://}"
	printf 'GET /met' >&"$fd"
	answers 200 /metrics
	for _ in {1..16}; do
		exec {fd}<>"/dev/tcp/${address/://}"
		held+=("$fd")
	done
	eventually grep -q "cannot accept" "$TMPDIR/said"
	for fd in "${held[@]}"; do
		exec {fd}>&-
	done
	answers 200 /metrics
	(($(wc -l <"$TMPDIR/said") < 30))
}

test_exporter_ends_with_its_reader() {
	local status=0

	native_only
	listen 0
	kill -KILL "$(reader)"
	exits 52 curl --silent --noproxy '*' "http://$address/metrics"
	wait "$exporter" || status=$?
	((status == FAILED))
}

test_rules_pass_their_tests() {
	native_only
	"$SERVERS/promtool" check rules packaging/monitoring/alerts.yml
	"$SERVERS/promtool" test rules selftests/kgcctl/lib/alerts.test.yml
}

# finds QUERY: Prometheus has a series for it.
finds() {
	curl --silent --noproxy '*' --data-urlencode "query=$1" "http://$prometheus/api/v1/query" >"$OUT" &&
		[[ $(jq '.data.result | length > 0' "$OUT") == true ]]
}

test_prometheus_raises_the_alert_and_has_what_the_dashboard_asks() {
	local prometheus query name

	native_only
	start "$SUBJECT" busy
	start env KGC_MAX_HEAP=2M "$SUBJECT" starved
	listen 0
	{
		echo "global: { scrape_interval: 500ms, evaluation_interval: 500ms }"
		example yaml Scraping |
			sed "s|/usr/share/kgc|$PWD/packaging/monitoring|; s|127.0.0.1:9747|$address|"
	} >"$TMPDIR/prometheus.yml"
	spawn "$SERVERS/prometheus" --config.file="$TMPDIR/prometheus.yml" \
		--storage.tsdb.path="$TMPDIR/data" --web.listen-address=127.0.0.1:0 2>"$ERR"
	eventually grep -qs 'msg="Listening on"' "$ERR"
	prometheus=$(sed -n 's/.*msg="Listening on" address=//p' "$ERR")
	eventually finds "ALERTS{alertname='KgcAllocationsFailing',alertstate='firing',pid='$pid'}"

	while read -r name; do
		finds "$name" || fail "nothing is called $name"
	done < <(grep -oh 'kgc_[a-z_]*' packaging/monitoring/{alerts.yml,dashboard.json} | sort -u)
	while read -r query; do
		eventually finds "$query"
	done < <(jq -r '.panels[].targets[].expr' packaging/monitoring/dashboard.json |
		sed 's/$__rate_interval/1m/g; s/$\(instance\|service\)/.*/g')
}

run_tests "$@"
