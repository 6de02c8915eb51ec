#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck disable=SC2016,SC2154 # The $ is jq's, and `start` sets variables.
#
# The commands of docs/production.md, with the programs that they name.
. "$(dirname "$0")/lib/tap.sh"
. "$(dirname "$0")/lib/manual.sh"

if [[ ! ${KGC_GUEST-} =~ ^(6.12|latest)$ ]]; then
	echo "1..0 # SKIP boots systemd, so runs only in a guest of 6.12 or latest"
	exit
fi
[[ -n ${PRIVATE_MOUNTS-} ]] || PRIVATE_MOUNTS=1 exec unshare --mount "$0" "$@"

UNITS=/etc/systemd/system
SHOP_UID=61003
STAGED=$KGC_BUILD/selftests/staged/usr

# Nothing here outlasts the script's mounts.
lay_over() {
	mkdir -p "$TMPDIR/upper$1" "$TMPDIR/work$1"
	mount -t overlay -o "lowerdir=$2$1,upperdir=$TMPDIR/upper$1,workdir=$TMPDIR/work$1" files "$1"
}

set -e
lay_over /usr "$STAGED:$KGC_CACHE/servers/root/usr:"
lay_over /etc "$KGC_CACHE/servers/root/etc:"
mkdir -p $UNITS /etc/logrotate.d
for directory in $UNITS /srv /var/lib /var/log; do
	mount -t tmpfs -o mode=755 empty "$directory"
done
grep -q ^kgc: /etc/group || echo kgc:x:61004: >>/etc/group
echo "shop:x:$SHOP_UID:$SHOP_UID::/:/bin/false" >>/etc/passwd
cp -a /dev/kgc /srv/device
chgrp kgc /srv/device
chmod 660 /srv/device
mount --bind /srv/device /dev/kgc
mkdir /srv/shop
cp "$LEAKERS/shop" /srv/shop/server
printf '#!/bin/sh\nLD_LIBRARY_PATH=/srv/shop/lib exec /srv/shop/server\n' >/srv/shop/start
chmod +x /srv/shop/start
guest=$KGC_GUEST
unset "${!KGC_@}"
PATH=/usr/sbin:/usr/bin
set +e

enter=()

# follow HEADING: types the commands under it.
follow() {
	exits 0 "${enter[@]}" bash -e -c "sudo() { \"\$@\"; }; $(example sh "$1")"
}

inside() {
	exits 0 "${enter[@]}" "$@"
}

# It knows only our units, and is process 1 of a namespace, with which it ends.
start_systemd() {
	local target init

	for target in sysinit basic multi-user shutdown; do
		echo "[Unit]" >$UNITS/$target.target
	done
	cp "$STAGED/lib/systemd/system/kgc-metrics.service" $UNITS
	printf '[Service]\nUser=shop\nExecStart=/srv/shop/start\n' >$UNITS/shop.service
	mkdir /sys/fs/cgroup/production-$$
	spawn sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' /sys/fs/cgroup/production-$$ \
		unshare --cgroup --pid --mount-proc --kill-child sh -ec '
		mount -t tmpfs -o mode=755 run /run
		umount /sys/fs/cgroup
		mount -t cgroup2 cgroup /sys/fs/cgroup
		mount --make-rshared /
		exec env container=test SYSTEMD_UNIT_PATH="$0" SYSTEMD_GENERATOR_PATH=/none \
			/lib/systemd/systemd --unit=basic.target --log-target=null \
			--default-standard-output=null' $UNITS
	eventually grep -q . "/proc/$!/task/$!/children"
	read -r init _ <"/proc/$!/task/$!/children" || true
	eventually test -S "/proc/$init/root/run/systemd/private"
	enter=(nsenter --target "$init" --pid --mount --cgroup env -u TMPDIR)
}

has_heaps() {
	inside kgcctl list --json
	[[ $(jq 'map(select(.stats.collections > 0)) | length' "$OUT") == "$1" ]]
}

main_pid() {
	"${enter[@]}" systemctl show --property MainPID --value shop
}

main_is_not() {
	[[ $(main_pid) != "$1" && $(main_pid) != 0 ]]
}

main_has_mapped() {
	"${enter[@]}" grep -q "$1" "/proc/$(main_pid)/maps"
}

test_service_goes_onto_kgc_and_back() {
	local main

	start_systemd
	follow "A unit"
	eventually has_heaps 2
	main=$(main_pid)
	holds --argjson main "$main" --argjson uid $SHOP_UID 'map(.parent) == [1, $main] and
		all(.service == "shop" and .backend == "kernel" and .uid == $uid)'

	follow Logs
	inside logrotate --force --state /dev/null /etc/logrotate.d/shop-gc
	eventually test -s /var/log/shop/gc.log
	# No collection of the main process is missing from the two files.
	cat /var/log/shop/gc.log{.1,} | awk -v who="kgc[$main]" '$1 == who && $3 != "#" ++n { exit 1 }'

	follow "While it runs"
	prints " $main shop .*$main max_heap=1G"$'\n'"[0-9]+ max_heap=1G.* full +caller .*_roots +min "

	follow Scraping
	prints "^kgc_heaps 2$"
	inside curl --silent http://127.0.0.1:9747/metrics
	prints $'\nkgc_hidden_processes 0\n'
	prints_text "uid=\"$SHOP_UID\",parent=\"$main\",service=\"shop\""
	inside sh -c 'cat "/proc/$(systemctl show --property MainPID --value kgc-metrics)/status"'
	prints $'CapPrm:\t0+\n.*CapAmb:\t0+\n'

	inside kgcctl set "$main" max_heap=8M
	inside kill -USR1 "$main"
	eventually main_is_not "$main"
	inside kgcctl retainers --from /var/lib/shop/kgc-"$main"-*.recording
	prints " orders"

	follow "Going back to libgc"
	eventually main_has_mapped "/usr/lib/.*-linux-gnu/libgc.so.1"
	has_heaps 0
}

# The guest has no network, no registry and no systemd.
make_image() {
	local programs=(/usr/bin/kgcctl /srv/shop/server /bin/sh /usr/lib/kgc/lib*.so*) libraries

	printf '%s\n' '[containers]' 'netns="none"' '[engine]' 'cgroup_manager="cgroupfs"' \
		'events_logger="none"' >/etc/containers/containers.conf
	mapfile -t libraries < <(ldd "${programs[@]}" | grep -o $'[ \t]/[^ ]*' | cut -c2- | sort -u)
	tar -ch "${programs[@]}" "${libraries[@]}" /srv/shop/start 2>/dev/null >"$TMPDIR/image.tar"
	exits 0 podman import --change ENV=PATH=/usr/bin --change USER=$SHOP_UID "$TMPDIR/image.tar" shop
}

test_container_has_its_heaps_in_the_module() {
	[[ $guest == 6.12 ]] || skip "slow, so run on 6.12 only"
	make_image
	trap 'podman rm --force --time 0 shop' EXIT
	follow "A container"
	prints " 1 +[0-9]+ $SHOP_UID .* kernel +gen "
	eventually has_heaps 2
}

run_tests "$@"
