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

KERNEL ?= 6.12

ifeq ($(V),1)
Q :=
show := @:
else
Q := @
show := @printf '  %-6s %s\n'
endif

.PHONY: all module build-packages demo bench lint format clean

all: user module

include userspace/build.mk
include userspace/bench/build.mk
include selftests/build.mk
include packaging.mk

module: | build-packages
	$(Q)module=$$(scripts/build-module $(if $(KDIR),$(abspath $(KDIR)),$(KERNEL))) && \
		printf '  %-6s %s\n' MODULE "$$module"

build-packages:
	$(Q)scripts/install-packages build $(if $(CROSS),$(CROSS))

demo: all
	$(Q)scripts/demo

bench: all bench-programs
	$(Q)scripts/install-packages bench
	$(Q)userspace/bench/run $(BENCH)

lint:
	$(Q)scripts/lint $(FILES)

format:
	$(Q)scripts/lint --format $(FILES)

clean:
	rm -rf $(BUILD)
