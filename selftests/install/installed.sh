#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2154 # `start` sets variables.
#
# usage: installed.sh WORK [TEST...]
# The guest's half of `run`: unpacks what the packages installed, and uses nothing else of kgc.
. "$(dirname "$0")/../kgcctl/lib/tap.sh"

[[ -n ${KGC_GUEST-} ]] || fail "this overwrites the system's files, so it runs only in a guest"
WORK=$1
PATH=/usr/sbin:/usr/bin
unset KGC_BACKEND

set -e
tar -C / -xf "$WORK/installed.tar"
cp "$(dirname "$0")"/{outside.c,../libgc/programs/linked.c} "$TMPDIR"
cd "$TMPDIR"
/lib/systemd/systemd-udevd --daemon 2>/dev/null
grep -v '^#' /usr/lib/modules-load.d/kgc.conf | xargs modprobe
udevadm settle
set +e

test_dkms_built_the_module() {
	exits 0 modinfo -n kgc
	prints /updates/dkms/kgc.ko
	exits 0 dpkg-deb --field "$WORK"/kgc-dkms_*.deb Version
	[[ -d /var/lib/dkms/kgc/$(<"$OUT") ]]
}

test_dkms_lets_warnings_pass() {
	exits 1 grep '^[^#]*-Werror' /usr/src/kgc-*/{Kbuild,dkms.conf}
}

test_plain_make_built_the_module() {
	exits 0 modinfo -F vermagic "$WORK/plain.ko"
	prints_text "$(uname -r) "
}

test_udev_gives_the_device_to_the_group() {
	[[ $(stat -c '%G %a' /dev/kgc) == "kgc 660" ]]
	exits 0 setpriv --reuid nobody --regid nogroup --groups kgc kgcctl doctor
	exits $DENIED setpriv --reuid nobody --regid nogroup --clear-groups kgcctl doctor
}

test_guile_runs_on_the_module() {
	start setpriv --reuid nobody --regid nogroup --groups kgc \
		kgcctl run --backend kernel --attach -- guile --no-auto-compile -c '
		(simple-format #t "pid=~a sum=~a\n" (getpid) (apply + (iota 100000)))
		(force-output)
		(let wait () (sleep 1000) (wait))'
	((sum == 4999950000))
	grep -q ' /usr/lib/kgc/libgc.so.1$' "/proc/$pid/maps"
	ctl collect "$pid" --timeout 60
	prints "full +admin .* guile"
}

test_d_program_runs_on_the_module() {
	echo 'import core.memory; void main() { cast(void) new int[9]; GC.collect(); }' >app.d
	gdc app.d -o app
	ctl run --backend kernel --log -- ./app
	[[ $(<"$ERR") == *full* ]]
}

test_system_libgc_is_left_alone() {
	exits 0 ldd /usr/bin/w3m
	prints "libgc.so.1 => (/usr)?/lib/[a-z0-9_]+-linux-gnu/libgc.so.1"
	exits 0 dpkg-deb --info "$WORK"/kgc_*.deb
	[[ $(<"$OUT") != *shlibs* ]]
}

build_and_run_outside_program() {
	read -ra flags < <(pkg-config --cflags --libs kgc)
	cc -Wall -Werror -o outside outside.c "${flags[@]}"
	exits 0 ./outside
	prints "^42 on kernel$"
}

test_outside_program_builds_with_pkg_config() {
	build_and_run_outside_program
}

# relink DIRECTORY [--static]
relink() {
	read -ra flags < <(PKG_CONFIG_PATH=$1 pkg-config --cflags --libs "${@:2}" bdw-gc)
	[[ -f linked.o ]] || cc -c linked.c
	cc "${@:2}" -o linked linked.o "${flags[@]}"
	exits 0 env KGC_LOG=stderr KGC_LOG_FORMAT=json ./linked
	grep -q '"backend": *"kernel"' "$ERR"
}

test_one_variable_relinks_a_libgc_program() {
	relink /usr/lib/kgc
	relink /usr/lib/kgc --static
	exits 0 pkg-config --libs bdw-gc
	[[ $(<"$OUT") != *kgc* ]]
}

test_make_install_honours_prefix_and_destdir() {
	[[ $(ls "$WORK/staged files") == opt ]]
	mkdir -p /opt
	cp -a "$WORK/staged files/opt/kgc" /opt
	export PKG_CONFIG_LIBDIR=/opt/kgc/lib/pkgconfig LD_LIBRARY_PATH=/opt/kgc/lib
	[[ $(pkg-config --cflags kgc) == -I/opt/kgc/include* ]]
	build_and_run_outside_program
	exits 0 /opt/kgc/bin/kgcctl run ldd /usr/bin/w3m
	prints_text /opt/kgc/lib/kgc/libgc.so.1
	relink /opt/kgc/lib/kgc
	exits 0 ldd ./linked
	prints "libgc.so.1 => /opt/kgc/lib/kgc/libgc.so.1"
	ls /opt/kgc/share/{man/man1/kgcctl.1,man/man7/kgc.7,bash-completion/completions/kgcctl}
}

run_tests "${@:2}"
