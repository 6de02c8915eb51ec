# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Turns Debian's header packages into a tree that modules compile against, on any Debian host.

# Debian's trees expect to lie in /usr/src.
relocate_headers() {
	local dir=$1 release=$2

	sed -i "s|\([ =]\)/usr/src/|\1$dir/usr/src/|g" "$dir/usr/src/linux-headers-$release/Makefile"
	ln -s "usr/src/linux-headers-$release" "$dir/build"
}

# borrow_toolchain DIR DEBIAN-RELEASE ARCH: build with that release's programs, not the host's.
borrow_toolchain() {
	local dir=$1 variables=$1/build/.kernelvariables target=x86_64-linux-gnu compiler toolchain

	compiler=$(grep -om1 'gcc-[0-9]\+' "$variables") || die "$variables names no compiler"
	[[ $3 != arm64 ]] || target=aarch64-linux-gnu compiler+=-$target
	toolchain=$("$ROOT/scripts/fetch-toolchain" "$2" "$compiler")
	echo "override CROSS_COMPILE = $toolchain/usr/bin/$target-" >>"$variables"
	wrap_programs "$toolchain/launch" "$dir"/usr/lib/linux-kbuild-*
}

# unpack_headers DIR SUITE ARCH KERNEL-RELEASE: leaves the tree in DIR/build.
unpack_headers() {
	local dir=$1 suite=$2 arch=$3 release=$4 common kbuild

	apt_open "$suite" "$arch"
	common=$(apt_dependency "linux-headers-$release" '^linux-headers-.*-common')
	kbuild=$(apt_dependency "linux-headers-$release" '^linux-kbuild-')
	apt_unpack "$dir" "linux-headers-$release" "$common"

	# Kbuild's own programs run on the host, whatever the kernel's architecture.
	apt_open "$suite"
	apt_unpack "$dir" "$kbuild"

	relocate_headers "$dir" "$release"
	[[ ${suite%-backports} == "$(host_release)" ]] ||
		borrow_toolchain "$dir" "${suite%-backports}" "$arch"
}
