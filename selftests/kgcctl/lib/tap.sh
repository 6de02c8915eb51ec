# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# A test is a function, run in a subshell that stops at the first command that fails. Whatever it
# started with `start` or `spawn` is ended afterwards.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../lib/tap.sh"

SUBJECT=$KGC_BUILD/selftests/kgcctl/subject/subject
LEAKERS=$KGC_BUILD/selftests/kgcctl/leakers
OUT=$TMPDIR/out
ERR=$TMPDIR/err

# The exit statuses of kgcctl.
FAILED=1 USAGE=2 NO_MODULE=3 NO_HEAP=4 DENIED=5 TIMEOUT=6 CORRUPT=7 BUSY=8 UNREACHABLE=9

SKIPPED=77

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*"
	exit $SKIPPED
}

# The large interpreters take many seconds to start under emulation.
slow() {
	[[ ${KGC_GUEST:-latest} == latest ]] || skip "slow, so run on the newest kernel only"
}

needs_module() {
	[[ $KGC_BACKEND == kernel ]] || skip "needs the module"
}

native_only() {
	[[ -z ${KGC_GUEST-} ]] || skip "slow, and the same on either back end"
}

needs_root() {
	((EUID == 0)) || skip "needs root"
}

# Without them every pause is full.
needs_tracked_writes() {
	[[ $(kgcctl stat "$1" --json | jq .stats.tracked) == true ]] || skip "needs tracked writes"
}

# spawn COMMAND...: run it in the background, with its id in $!.
spawn() {
	"$@" &
	spawned+=($!)
}

# adopt PID: have it ended too.
adopt() {
	spawned+=("$1")
}

# start COMMAND...: spawn it, and turn its first line's NAME=VALUE words into variables. Its later
# lines can be read from the descriptor $lines.
start() {
	local words word

	exec {lines}< <(exec "$@")
	spawned+=($!)
	read -r -t 120 -u "$lines" -a words || fail "$* did not start"
	for word in "${words[@]}"; do
		printf -v "${word%%=*}" %s "${word#*=}"
	done
}

end_spawned() {
	((${#spawned[@]})) || return 0
	kill -KILL "${spawned[@]}" 2>/dev/null || true
	wait "${spawned[@]}" 2>/dev/null || true
}

# exits STATUS COMMAND...: keeps the output in $OUT and $ERR.
exits() {
	local status=0

	"${@:2}" >"$OUT" 2>"$ERR" || status=$?
	((status == $1)) || fail "${*:2}: exit status $status, not $1: $(<"$ERR")"
}

ctl() {
	exits 0 kgcctl "$@"
}

# refused STATUS TEXT COMMAND...
refused() {
	exits "$1" "${@:3}"
	[[ $(<"$ERR") == *"$2"* ]] || fail "${*:3}: no '$2' in: $(<"$ERR")"
}

# prints REGEX: about $OUT, as are the next two.
prints() {
	[[ $(<"$OUT") =~ $1 ]] || fail "no match for '$1' in: $(<"$OUT")"
}

prints_text() {
	[[ $(<"$OUT") == *"$1"* ]] || fail "no '$1' in: $(<"$OUT")"
}

# holds [JQ-OPTION...] FILTER
holds() {
	[[ $(jq "$@" "$OUT") == true ]] || fail "${*: -1} does not hold for: $(head -c 3000 "$OUT")"
}

# first_screen_names TYPE HOLDER...: a suspect there holds 10,000 of that type, for each such pair.
first_screen_names() {
	local screen line=$'[^\n]*'

	screen=$(head -24 "$OUT")
	while (($#)); do
		[[ $screen =~ ", held by $2"$line$'\n'" "+holds$line" 10,000 $1 (" ]] ||
			fail "no $1 held by $2 in: $screen"
		shift 2
	done
}

eventually() {
	local deadline=$((SECONDS + 60))

	until "$@"; do
		((SECONDS < deadline)) || fail "never true: $*"
		sleep 0.1
	done
}

run_test() (
	set -eE
	spawned=()
	trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
	trap end_spawned EXIT
	"$1"
)

# Runs every function whose name starts with test_, or those named by the arguments.
run_tests() {
	local names=("$@") name status

	# Yama's usual setting lets a program agree to be traced. Its stricter ones leave no way.
	if ((EUID)) && grep -sqx 1 /proc/sys/kernel/yama/ptrace_scope; then
		export KGC_TRACEABLE=1
	elif ((EUID)) && grep -sq '[23]' /proc/sys/kernel/yama/ptrace_scope; then
		echo "1..0 # SKIP Yama keeps kgcctl from the programs' memory"
		return
	fi
	(($#)) || mapfile -t names < <(compgen -A function test_)
	tap_begin
	for name in "${names[@]}"; do
		SECONDS=0
		run_test "$name" >"$TMPDIR/log" 2>&1
		status=$?
		((SECONDS < 10)) || echo "# ${name#test_} took $SECONDS s"
		case $status in
		0) tap_pass "${name#test_}" ;;
		"$SKIPPED") tap_skip "${name#test_}" "$(<"$TMPDIR/log")" ;;
		*) tap_fail "${name#test_}" <"$TMPDIR/log" ;;
		esac
	done
	finish
}
