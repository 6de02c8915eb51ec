# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2154
#
# Packs what the guest needs before it can see the host's files. Reads the settings of `run`.

# Survives the switch to the real root, under the same name.
GUEST_DIR=/run/kgc-vm

quote() {
	local word

	for word; do
		printf "'%s' " "${word//\'/\'\\\'\'}"
	done
}

# Numbered, so that a glob yields them in dependency order. Unpacking is slow under emulation.
initramfs_add_drivers() {
	local dir=$1 release path index=10

	mkdir "$dir"
	[[ -d $kernel_dir/lib/modules ]] || return 0
	release=$(ls "$kernel_dir/lib/modules")
	modprobe -d "$kernel_dir" -S "$release" -C /dev/null --show-depends \
		-a virtio_pci virtio_console 9pnet_virtio 9p overlay |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r path; do
			xz -dcf "$path" >"$dir/$index.ko"
			index=$((index + 1))
		done
}

guest_environment() {
	local name out=$BUILD path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

	[[ -z $userland ]] || out=$BUILD/$kernel path=/bin
	for name in $(compgen -e); do
		[[ $name != KGC_* && $name != GC_* ]] || quote "$name=${!name}"
	done
	quote "PATH=$out/bin:$path" HOME=/root TMPDIR=/run/tmp LANG=C.UTF-8 \
		"KGC_BUILD=$out" "KGC_CACHE=$CACHE" "KGC_GUEST=$kernel"
	[[ -z $load_module ]] ||
		quote "KGC_MODULE=$GUEST_DIR/kgc.ko" "KGC_MODULE_ARGS=$module_args"
	[[ -z $plain ]] || quote KGC_PLAIN_MODULE=1
}

guest_job() {
	echo "directory=$(quote "$(pwd -P)")"
	echo "module_args=$(quote "$module_args")"
	echo "set -- $(guest_environment) $(quote /bin/sh -c 'exec "$@"' sh "${command[@]}")"
}

# initramfs_create FILE
initramfs_create() {
	local tree=$1.tree
	local files=$tree$GUEST_DIR module=(--test "$kernel")

	[[ -z $plain ]] || module=("$kernel")
	mkdir -p "$files" "$tree"/{bin,dev,proc,sys}
	cp "$userland/bin/busybox" "$files"
	ln -s "$GUEST_DIR/busybox" "$tree/bin/sh"
	install "$ROOT/selftests/vm/init" "$tree/init"
	install "$ROOT/selftests/vm/supervise" "$files"
	guest_job >"$files/job"
	initramfs_add_drivers "$tree/drivers"
	if [[ -n $load_module ]]; then
		KGC_MODULE_COPY=$files/kgc.ko "$ROOT/scripts/build-module" "${module[@]}" >/dev/null ||
			die "the module does not build for $kernel"
	fi
	chmod -R a+rX "$tree"
	(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$1"
}
