#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2154 # `start` sets variables.
#
# Where output goes, and what is left when it cannot be written.
. "$(dirname "$0")/lib/tap.sh"

# Starts a program to dump, and makes the empty directory $dir.
prepare() {
	start env KGC_ATTACH=1 KGC_PROFILE=on "$SUBJECT" graph
	dir=$(mktemp -d)
}

is_snapshot() {
	[[ $(<"$1") == '{"snapshot":'*']}' ]] || fail "$1 is no whole snapshot"
}

# lists NAME...: what $dir has, hidden files included.
lists() {
	[[ $(ls -A "$dir") == "$(printf '%s\n' "$@")" ]] || fail "$dir has: $(ls -A "$dir")"
}

shrink_dir() {
	mount -t tmpfs -o size=16k none "$dir" || skip "needs the right to mount"
	trap 'end_spawned; umount "$dir"' EXIT
}

test_dump_that_fails_leaves_the_directory_as_it_was() {
	local path

	prepare
	shrink_dir
	echo earlier >"$dir/old"
	ln -s old "$dir/link"
	ln -s absent "$dir/dangling"
	for path in "$dir"/{new,old,link,dangling}; do
		refused $FAILED "cannot write $path: No space left" kgcctl dump "$pid" -o "$path"
		lists dangling link old
		[[ $(<"$dir/old") == earlier ]]
	done
}

# Its standard error is a pipe that is full, so the dump waits to complain while its draft exists.
test_dump_that_is_killed_leaves_no_draft() {
	local status=0 full

	prepare
	shrink_dir
	mkfifo "$TMPDIR/full"
	exec {full}<>"$TMPDIR/full"
	dd if=/dev/zero of="$TMPDIR/full" oflag=nonblock bs=4k 2>/dev/null || true
	spawn exec kgcctl dump "$pid" -o "$dir/new" 2>&"$full"
	eventually compgen -G "$dir/.kgcctl.*"
	kill -TERM $!
	wait $! || status=$?
	((status == 128 + 15))
	lists
}

# A shell's count of write calls includes those of the children that it has waited for.
writes_to() (
	kgcctl dump "$pid" -o "$1" || true
	while read -r key count; do
		[[ $key != syscw: ]] || echo "$count"
	done </proc/self/io
)

test_dump_stops_at_the_first_write_error() {
	prepare
	(($(writes_to /dev/full) + 10 < $(writes_to /dev/null)))
}

test_dump_replaces_a_file_and_keeps_its_owner_mode_and_links() {
	needs_root
	prepare
	echo earlier >"$dir/old"
	chown 1234:5678 "$dir/old"
	chmod 640 "$dir/old"
	ln -s old "$dir/link"
	ln -s new "$dir/dangling"
	ctl dump "$pid" -o "$dir/link"
	ctl dump "$pid" -o "$dir/dangling"
	is_snapshot "$dir/old"
	is_snapshot "$dir/new"
	lists dangling link new old
	[[ -L $dir/link && -L $dir/dangling ]]
	[[ $(stat -c '%u:%g %a' "$dir/old" "$dir/new") == $'1234:5678 640\n0:0 600' ]]
}

test_dump_writes_pipes_and_descriptors_in_place() {
	local inode name

	prepare
	mkfifo "$dir/pipe"
	spawn cat "$dir/pipe" >"$dir/copy"
	ctl dump "$pid" -o "$dir/pipe"
	wait $!
	is_snapshot "$dir/copy"
	[[ -p $dir/pipe ]]

	inode=$(stat -c %i "$OUT")
	for name in - /proc/self/fd/1; do
		ctl dump "$pid" -o $name
		is_snapshot "$OUT"
		[[ $(stat -c %i "$OUT") == "$inode" ]]
	done
}

to_full_disk() {
	kgcctl "$@" >/dev/full
}

test_every_command_reports_a_write_error() {
	local command

	prepare
	for command in --help "list --help" list "stat $pid" top watch "get $pid" \
		"set $pid workers=1" "collect $pid" "verify $pid --json" "histogram $pid" \
		"retainers $pid" "profile $pid" "profile $pid -o -" \
		"why $pid $leaf" "dump $pid -o -" "trace $pid -o - --duration 1ms" metrics doctor; do
		# shellcheck disable=SC2086 # The words are meant to be split.
		refused $FAILED "cannot write standard output: No space left" to_full_disk $command
	done
	refused $FAILED "cannot write /dev/full: No space left" \
		kgcctl trace "$pid" -o /dev/full --duration 1ms
}

run_tests "$@"
