# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# docs/testing.md describes the targets and the variables.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDEXPANSION:

# One spelling for the directory, because dependency files name their targets by it.
BUILD := $(or $(KGC_BUILD),$(BUILD),build)
override BUILD := $(patsubst $(CURDIR)/%,%,$(abspath $(BUILD)))
export KGC_BUILD := $(abspath $(BUILD))

DEBIAN_RELEASE := $(shell bash -c '. scripts/lib.sh && host_release')
RUNNING_KDIR := /lib/modules/$(shell uname -r)/build

# As with any out-of-tree module, the running kernel is the default. Without its headers, a system
# with apt fetches a kernel for guests.
ifeq ($(KDIR)$(KERNEL),)
KDIR := $(if $(wildcard $(RUNNING_KDIR)/Makefile)$(if $(shell command -v apt-get),,no-apt),$(RUNNING_KDIR))
endif
KERNEL ?= 6.12

# A plain build against headers that are already there installs nothing.
PLAIN_BUILD := $(if $(CROSS)$(filter-out all user module install clean,$(MAKECMDGOALS)),,$(KDIR))

ifeq ($(V),1)
Q :=
show := @:
else
Q := @
show := @printf '  %-6s %s\n'
endif

.PHONY: all module build-packages demo bench lint format clean FORCE

all: user module

include userspace/build.mk
include userspace/d/build.mk
include userspace/bench/build.mk
include selftests/build.mk
include packaging.mk

module: | $(if $(KDIR),,build-packages)
	$(Q)module=$$(scripts/build-module $(if $(KDIR),$(abspath $(KDIR)),$(KERNEL))) && \
		printf '  %-6s %s\n' MODULE "$$module"

build-packages:
ifeq ($(PLAIN_BUILD),)
	$(Q)scripts/install-packages build $(CROSS)
else
	$(Q)scripts/check-libraries $(CC) $(CPPFLAGS)
endif

demo: user $(filter %/crystal,$(LEAKERS))
	$(Q)scripts/demo

bench: user bench-programs d-bench $(OUT)/bench/http-server | bench-packages
	$(Q)userspace/bench/run $(BENCH)

lint:
	$(Q)scripts/lint $(FILES)

format:
	$(Q)scripts/lint --format $(FILES)

clean:
	rm -rf $(BUILD)
