# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Installation, Debian packages and their tests on other systems; docs/install.md describes them.
# Included by the Makefile.

VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' dkms.conf)

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UDEVDIR ?= $(PREFIX)/lib/udev

MODULE_SOURCES := Kbuild dkms.conf $(wildcard kmod/*.[ch] kmod/*/*.[ch] kmod/gc/*/*.[ch] \
	uapi/*/*.h)
PACKAGE_SOURCES := Kbuild Makefile dkms.conf packaging.mk README.md LICENSES debian \
	docs kmod packaging scripts selftests uapi userspace

# $(call put,MODE,DIRECTORY,FILE...) and $(call put-as,PATH,FILE)
put = $(Q)install -D -m $(1) -t "$(DESTDIR)$(2)" $(3)
put-as = $(Q)install -D -m 644 $(2) "$(DESTDIR)$(1)"

.PHONY: install uninstall deb test-install test-chroot check-kernels

# kgcctl finds libgc.so.1 in ../lib/kgc, so LIBDIR does not move that.
install: user
	$(show) INSTALL "$(DESTDIR)$(PREFIX)"
	$(call put,755,$(PREFIX)/bin,$(OUT)/bin/kgcctl)
	$(call put,644,$(PREFIX)/lib/kgc,$(LIBGC) $(OUT)/lib/kgc/libgc.a $(D_PRELOAD))
	$(if $(D_ADAPTERS),$(call put,644,$(PREFIX)/lib/kgc/d,$(D_ADAPTERS)))
	$(call put,644,$(PREFIX)/share/kgc/d,userspace/d/dub.sdl)
	$(call put,644,$(PREFIX)/share/kgc/d/source/kgc,$(D_SOURCES))
	$(Q)cp -Pf $(LIBGC_LINKS) "$(DESTDIR)$(PREFIX)/lib/kgc"
	$(Q)$(call bdw-gc.pc,$(PREFIX)/lib/kgc) | \
		install -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/lib/kgc/bdw-gc.pc"
	$(call put,644,$(LIBDIR),$(LIBKGC) $(OUT)/lib/libkgc.a)
	$(Q)ln -sf $(notdir $(LIBKGC)) "$(DESTDIR)$(LIBDIR)/libkgc.so"
	$(call put,644,$(PREFIX)/include,userspace/libkgc/include/*.h)
	$(call put,644,$(PREFIX)/include/kgc,uapi/kgc/*.h)
	$(Q)sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		packaging/kgc.pc.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/kgc.pc"
	$(call put,644,$(PREFIX)/share/kgc,uapi/kgc.yaml \
		$(addprefix packaging/monitoring/,alerts.yml dashboard.json))
	$(Q)sed 's|@PREFIX@|$(PREFIX)|' packaging/monitoring/kgc-metrics.service.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/lib/systemd/system/kgc-metrics.service"
	$(call put,644,$(PREFIX)/share/man/man1,userspace/kgcctl/kgcctl.1)
	$(call put,644,$(PREFIX)/share/man/man7,packaging/kgc.7)
	$(call put-as,$(PREFIX)/share/bash-completion/completions/kgcctl,userspace/kgcctl/completion.sh)
	$(call put,644,$(UDEVDIR)/rules.d,packaging/60-kgc.rules)
	$(call put-as,$(PREFIX)/lib/modules-load.d/kgc.conf,packaging/modules-load.conf)
	$(Q)for file in $(MODULE_SOURCES); do \
		install -D -m 644 $$file "$(DESTDIR)$(PREFIX)/src/kgc-$(VERSION)/$$file" || exit; \
	done

# What to remove is learnt from a staged installation. Only empty directories of kgc's own go.
uninstall:
	$(show) REMOVE "$(DESTDIR)$(PREFIX)"
	$(Q)set -e; stage=$$(mktemp -d); trap 'rm -r "$$stage"' EXIT; \
	$(MAKE) install DESTDIR="$$stage" >/dev/null; \
	(cd "$$stage" && find . -depth ! -type d -o -path '*/kgc*') | while read -r path; do \
		path="$(DESTDIR)$${path#.}"; \
		if [ -d "$$path" ]; then rmdir --ignore-fail-on-non-empty "$$path"; else rm -f "$$path"; fi; \
	done

# dpkg-buildpackage writes into the source and beside it, so it is given a copy.
deb:
	$(Q)scripts/install-packages build deb
	$(Q)rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	$(Q)cp -a $(PACKAGE_SOURCES) $(BUILD)/deb/source
	$(Q)cd $(BUILD)/deb/source && env -u MAKEFLAGS -u KGC_BUILD -u BUILD dpkg-buildpackage -b -uc
	$(Q)rm -r $(BUILD)/deb/source && ls $(BUILD)/deb/*.deb

test-install:
	$(Q)selftests/install/run

DEBIAN ?= trixie

test-chroot:
	$(Q)selftests/chroot/run $(DEBIAN) -- sh -ec \
		'for goal in demo test deb; do make -j$$(nproc) $(if $(TESTS),TESTS="$(TESTS)") $$goal; done'

check-kernels:
	$(Q)scripts/check-kernels $(if $(KERNELS),'$(value KERNELS)')
