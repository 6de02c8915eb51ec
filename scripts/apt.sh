# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Downloads and unpacks the packages of any Debian release without installing them. Sources and
# package lists are private to the cache, so this needs no root and changes nothing on the host.

# shellcheck disable=SC2034 # Where the newest kernel, and its source, come from.
NEWEST_SUITE=trixie-backports
DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

APT_OPTIONS=()

# host_mirror LABEL DIRECTORY: where the host's apt finds that archive, or nothing.
host_mirror() {
	local uri

	# shellcheck disable=SC2016 # apt expands these.
	uri=$({
		apt-get indextargets --format '$(REPO_URI)' "Label: $1"
		# The label is unknown until the host has read its own lists.
		apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' |
			grep "/$2\(\.list\)\?/$"
	} | sed -n '1s|/$||p' || true)
	# Cloud images name a file of mirrors, which a chroot would not have.
	[[ $uri != mirror+file:* ]] || uri=$(awk '/^[a-z]/ { print $1; exit }' "${uri#mirror+file:}")
	echo "$uri"
}

# apt_sources SUITE: a sources.list for a release, or for a release and its backports.
apt_sources() {
	local release=${1%-backports} mirror security

	command -v apt-get >/dev/null ||
		die "this step downloads Debian's packages, and needs apt-get; see docs/install.md"
	mirror=${KGC_MIRROR:-$(host_mirror Debian debian)}
	security=${KGC_SECURITY_MIRROR:-$(host_mirror Debian-Security debian-security)}
	[[ -n $mirror ]] || die "apt's configuration names no Debian mirror; set KGC_MIRROR to one"
	[[ -f $DEBIAN_KEYRING ]] || die "$DEBIAN_KEYRING is missing; install debian-archive-keyring"

	{
		echo "$mirror $release"
		[[ $1 == "$release" ]] || echo "$mirror $1"
		[[ $release == sid || -z $security ]] || echo "$security $release-security"
	} | sed "s|.*|deb [signed-by=$DEBIAN_KEYRING] & main|"
}

# apt_open SUITE [ARCH]: point the functions below at those packages.
apt_open() {
	local arch=${2:-amd64}
	local state=$CACHE/apt/$1-$arch

	mkdir -p "$state"/{lists/partial,cache,empty}
	: >>"$state/status"
	APT_OPTIONS=(
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Retries=3
		-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty"
		-o "Dir::Etc::Preferences=$state/empty/none" -o "Dir::Etc::PreferencesParts=$state/empty"
		-o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status"
		-o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)"
		-o "Dir::Cache::pkgcache=pkgcache.bin" -o Acquire::Languages=none
		# Backports lose to the release unless they are asked for.
		-o "APT::Default-Release=$(grep -e -backports <<<"$1" || true)"
	)
	(
		lock "$state.lock"
		# Debian drops superseded kernels from its mirrors, so old lists name missing files.
		if [[ -z $(find "$state" -maxdepth 1 -name updated -mmin -60) ]]; then
			apt_sources "$1" >"$state/sources.list"
			say "reading the $arch package lists of Debian's $1 into $state"
			if apt-get "${APT_OPTIONS[@]}" -qq --error-on=any update; then
				touch "$state/updated"
			else
				say "some lists could not be read"
			fi
		fi
	) || exit
}

# apt_dependencies PACKAGE REGEX: print the dependencies of PACKAGE that match.
apt_dependencies() {
	apt-cache "${APT_OPTIONS[@]}" depends "$1" |
		awk -v want="$2" '{ gsub(/[<>]/, "") } $1 ~ /Depends:$/ && $2 ~ want { print $2 }'
}

# apt_dependency PACKAGE REGEX: print the first of them, which must exist.
apt_dependency() {
	apt_dependencies "$@" | sed -n 1p | grep . ||
		die "the mirror has no package $1 that depends on $2"
}

# apt_names REGEX: print the names of the packages that match.
apt_names() {
	apt-cache "${APT_OPTIONS[@]}" pkgnames | grep -E "$1" | sort -V
}

# apt_version PACKAGE: the version that would be downloaded.
apt_version() {
	apt-cache "${APT_OPTIONS[@]}" --no-all-versions show "$1" | sed -n 's/^Version: //p'
}

# apt_closure PACKAGE...: print them, and all that they depend on.
apt_closure() {
	apt-get "${APT_OPTIONS[@]}" --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }'
}

# apt_unpack DIR PACKAGE...
apt_unpack() {
	local dir=$1 deb

	shift
	say "downloading ${*:1:5}${6:+ and $(($# - 5)) more} into $dir (nothing is installed)"
	mkdir -p "$dir/.debs"
	(cd "$dir/.debs" && apt-get "${APT_OPTIONS[@]}" -qq download "$@")
	for deb in "$dir"/.debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/.debs"
}

# apt_unpack_linux DIR PACKAGE [PATH...]: the tree in a linux-source package, or parts of it.
apt_unpack_linux() {
	local dir=$1 package=$2

	shift 2
	apt_unpack "$dir/.package" "$package"
	tar -C "$dir" --strip-components=1 -I 'xz -T0' -xf "$dir/.package/usr/src/$package.tar.xz" \
		"${@/#/$package/}"
	rm -r "$dir/.package"
}
