# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds the selftests and decides which suite runs where. Included by the top-level Makefile.

# $(call sources,GLOB...): the tests that match, narrowed to those that TESTS names.
sources = $(foreach source,$(sort $(wildcard $(addprefix selftests/,$(1)))),$(if \
	$(filter $(SELECTION),$(source) $(basename $(source))),$(source)))
SELECTION := $(foreach name,$(or $(TESTS),%),selftests/$(name) selftests/$(name)/%)

# $(call programs,DIRECTORY,GLOB...): what to run for those tests, given where they are built.
programs = $(foreach source,$(call sources,$(2)),$(if \
	$(filter %.sh,$(source)),$(source),$(1)/$(basename $(source))))

COLLECTOR_SOURCES := $(patsubst %,collector/%/*.c,api generations references moving inspect model)
LIBGC_SOURCES := libgc/api/*.c libgc/process/*.c
CORE_SUITES := kernel/*.c policy/filters.c $(COLLECTOR_SOURCES)
LIBGC_SUITE := $(LIBGC_SOURCES) libgc/api/*.sh libgc/programs/*.sh
SANITIZED_SUITES := $(COLLECTOR_SOURCES) policy/*.c
MODULE_SUITES := $(CORE_SUITES) $(LIBGC_SUITE) collector/api/*.sh kgcctl/*.c kgcctl/*.sh

# A test that was put there would never run.
STRAYS := $(wildcard $(foreach suite,collector libgc,selftests/$(suite)/*.c selftests/$(suite)/*.sh))

TEST_SAN ?= asan
NATIVE_TESTS := $(call programs,$(BUILD)/$(TEST_SAN),$(SANITIZED_SUITES)) \
	$(call programs,$(BUILD),$(LIBGC_SUITE) collector/api/*.sh kgcctl/*.sh fuzz/*.sh)
MODULE_TESTS := $(call programs,$(BUILD),$(MODULE_SUITES))
ARM64_TESTS := $(call programs,$(BUILD)/arm64,$(CORE_SUITES))

# These test the collector or kgcctl and not the kernel beneath, so `make test` gives each to only
# one of its two guests, unless TESTS asks for it. The lists even out the guests' times.
OLDEST_ONLY := $(addprefix %/collector/,api/example.sh api/unloading inspect/verify inspect/walk \
	$(addprefix generations/,cycle_policy marking nursery reuse) model/model \
	$(addprefix moving/,boxing compaction hashes moving) \
	$(addprefix references/,concurrent_references finalizers reference_work references weak_slots)) \
	%/libgc/programs/linking.sh %/kgcctl/service.sh
NEWEST_ONLY := $(addprefix %/kgcctl/,inspect.sh leaks.sh observe.sh profile.sh stalls.sh steer.sh) \
	$(addprefix %/kgcctl/,exporter.sh production.sh suspects.sh) %/kernel/containers \
	%/kgcctl/panels.sh %/libgc/programs/programs.sh %/libgc/programs/tools.sh

# $(call module-tests-but,PATTERN...)
module-tests-but = $(filter-out $(if $(TESTS),,$(1)),$(MODULE_TESTS))

HARNESS := $(BUILD)/include/kselftest_harness.h

# The harness's fixed 30 seconds for each test are too few under emulation.
$(HARNESS):
	$(show) GEN $@
	@mkdir -p $(@D)
	$(Q)from=$$(scripts/fetch-source)/tools/testing/selftests && \
		cp "$$from/kselftest.h" $(@D) && \
		sed 's/^\(#define TEST_TIMEOUT_DEFAULT\) .*/\1 300/' "$$from/$(@F)" >$@

TEST_OBJS := $(call objects,selftests/*/*.c selftests/*/*.cc selftests/*/lib/*.c \
	$(addprefix selftests/,$(COLLECTOR_SOURCES) $(LIBGC_SOURCES)))
TEST_LIB := $(call objects,selftests/lib/*.c)
$(TEST_OBJS): FLAGS = -isystem $(BUILD)/include -Iselftests
$(TEST_OBJS): $(HARNESS)
$(call objects,$(addprefix selftests/,$(LIBGC_SOURCES) libgc/lib/*.c)): FLAGS += -fexceptions

# $(call suite,NAME,LIBRARY,RPATH)
define suite
$(OUT)/selftests/$(1)/%: private LIBS = $$(call rpath,$(3))
$(OUT)/selftests/$(1)/%: $(OUT)/obj/selftests/$(1)/%.o $(call objects,selftests/$(1)/lib/*.c) $(2)
	$$(link)
endef

$(eval $(call suite,kernel,$(TEST_LIB) $(LIBKGC),../../lib))
$(eval $(call suite,collector,$(TEST_LIB) $(LIBKGC),../../../lib))
# Linking with nothing but the policy shows that it reads no clock and no heap.
$(eval $(call suite,policy,$(call objects,kmod/gc/policy/*.c),.))
$(OUT)/selftests/policy/filters: $(TEST_LIB) \
	$(call objects,$(addprefix kmod/gc/,base/filter.c base/vector.c heap/granules.c heap/classes.c))
$(call objects,selftests/policy/*.c): FLAGS += $(SHIM)
$(eval $(call suite,libgc,$(TEST_LIB) $(LIBGC),../../../lib/kgc))

# These link statically, so that a test can copy one to where another user can run it.
KGCCTL_SUBJECT := $(OUT)/selftests/kgcctl/subject/subject
$(eval $(call suite,kgcctl,$(TEST_LIB) $(call objects,selftests/kernel/lib/client.c) \
	$(OUT)/lib/libkgc.a,.))
$(call objects,selftests/kgcctl/*.c selftests/kgcctl/lib/*.c): FLAGS += \
	$$(pkg-config --cflags $(KGCCTL_PACKAGES))
$(call programs,$(OUT),kgcctl/*.c) $(KGCCTL_SUBJECT): private LIBS = \
	$$(pkg-config --libs $(KGCCTL_PACKAGES))
$(KGCCTL_SUBJECT): $(call objects,selftests/kgcctl/subject/*.c)
$(call objects,selftests/kgcctl/subject/*.c): FLAGS += -Iselftests
.SECONDARY: $(call objects,selftests/kgcctl/subject/*.c)

# Programs that leak, made as their authors would make them: for Debian's libgc.
LEAKERS := $(addprefix $(OUT)/selftests/kgcctl/leakers/,cxx crystal batch)
$(filter %/cxx,$(LEAKERS)): selftests/kgcctl/leakers/server.cc | build-packages
	$(show) CXX $<
	@mkdir -p $(@D)
	$(Q)$(CXX) -O2 -g $(WARNINGS) -o $@ $< -lgc
$(OUT)/selftests/kgcctl/leakers/shop: selftests/kgcctl/leakers/shop.c | build-packages
	$(show) CC $<
	@mkdir -p $(@D)
	$(Q)$(CC) -O2 -g $(WARNINGS) -o $@ $< -lgc
$(filter %/crystal,$(LEAKERS)): selftests/kgcctl/leakers/server.cr
$(filter %/batch,$(LEAKERS)): selftests/kgcctl/leakers/batch.cr
$(filter %/crystal %/batch,$(LEAKERS)): selftests/kgcctl/leakers/shop.cr | build-packages
	$(Q)scripts/install-packages demo
	$(show) CR $@
	@mkdir -p $(@D)
	$(Q)CRYSTAL_CACHE_DIR=$(abspath $(@D))/cache crystal build -Dwithout_openssl -Dwithout_zlib \
		$(if $(filter batch,$(@F)),--release) -o $@ $(filter-out $<,$^)

# kgcctl's own graphs, against a slow and simple model.
DOMINATORS := $(OUT)/selftests/kgcctl/graphs/dominators
$(call objects,selftests/kgcctl/graphs/*.c): FLAGS += $$(pkg-config --cflags $(KGCCTL_PACKAGES))
$(DOMINATORS): private LIBS = $(KGCCTL_LIBS)
$(DOMINATORS): $(call objects,selftests/kgcctl/graphs/dominators.c) \
	$(filter-out %/main.o,$(KGCCTL_OBJS))
	$(link)

.PHONY: kgcctl-checkers
kgcctl-checkers: test-packages
	$(Q)scripts/fetch-source >/dev/null && scripts/fetch-checkers >/dev/null && \
		scripts/fetch-servers >/dev/null

# What the packages would install, for a guest to lay over its own files.
.PHONY: staged-install
staged-install: user $(OUT)/selftests/kgcctl/leakers/shop
	$(Q)$(MAKE) install PREFIX=/usr DESTDIR=$(abspath $(OUT))/selftests/staged

LIBGC_PROGRAMS := $(addprefix $(OUT)/selftests/libgc/programs/,debuggee waiter)

# One program, linked in each way that linking.sh tries. The directory of the system's libgc
# comes first, as it does on many a real command line.
LINKED_DIR := $(OUT)/selftests/libgc/linked
LINKED := $(addprefix $(LINKED_DIR)/,shared archive static static-pie boehm)
OUR_LIBGC = -L$(dir $(shell $(CC) -print-file-name=libgc.a)) \
	$$(PKG_CONFIG_PATH=$(OUT)/lib/kgc pkg-config --libs $(1) bdw-gc)
$(LINKED_DIR)/shared: private LIBS = $(call OUR_LIBGC)
$(LINKED_DIR)/archive: private LIBS = $(OUT)/lib/kgc/libgc.a
$(LINKED_DIR)/static: private LIBS = -static $(call OUR_LIBGC,--static)
$(LINKED_DIR)/static-pie: private LIBS = -static-pie -L$(OUT)/lib/kgc -lgc
$(LINKED_DIR)/boehm: private LIBS = -s -l:libgc.a
$(call objects,selftests/libgc/programs/linked.c): FLAGS += -fexceptions
$(LINKED): $(call objects,selftests/libgc/programs/linked.c) $(LIBGC_DEV)
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) -pthread -Wl,--fatal-warnings $(LDFLAGS) -o $@ $< $(LIBS) -lm

# A program for Debian's libgc, under each tool that tools.sh tries.
CHECKED := $(addprefix $(OUT)/selftests/libgc/checked/,address thread plain)
$(CHECKED): selftests/libgc/programs/checked.c | build-packages
	$(show) CC $@
	@mkdir -p $(@D)
	$(Q)$(CC) -O1 -g -D_GNU_SOURCE $(WARNINGS) $(addprefix -fsanitize=,$(filter-out plain,$(@F))) \
		-pthread -o $@ $< -lgc

.PHONY: test test-all test-kernels test-native test-tsan test-guest test-debug test-arm64 test-in-place
.PHONY: test-quick
.PHONY: test-kcsan test-ordering test-packages module-tests native-tests sanitized-tests core-tests

test-packages: | build-packages
	$(if $(STRAYS),$(error $(STRAYS): move into one of the suite's folders))
	$(Q)scripts/install-packages test

# A selection builds only what it runs, but a script may run anything.
needs = $(1) $(if $(filter %.sh,$(1)),user $(LIBGC_PROGRAMS)) \
	$(if $(filter %/linking.sh,$(1)),$(LINKED)) $(if $(filter %/tools.sh,$(1)),$(CHECKED)) \
	test-packages

core-tests: $(call programs,$(OUT),$(CORE_SUITES))
	@:

sanitized-tests: $(call programs,$(OUT),$(SANITIZED_SUITES))
	@:

module-tests: $(call needs,$(MODULE_TESTS)) $(if $(TESTS),,user)
module-tests native-tests: $(if $(call sources,kgcctl/*.sh),user $(KGCCTL_SUBJECT) \
	$(LIBGC_PROGRAMS) $(filter %/cxx,$(LEAKERS)) kgcctl-checkers)
module-tests: $(if $(call sources,kgcctl/production.sh),staged-install)
native-tests: $(if $(call sources,kgcctl/service.sh),$(filter %/address,$(CHECKED)))
module-tests native-tests: $(if $(call sources,kgcctl/leaks.sh),$(LEAKERS))
module-tests native-tests: $(if $(call sources,kgcctl/suspects.sh),$(DOMINATORS))

include selftests/fuzz/build.mk
include selftests/differential/build.mk
include selftests/soak/build.mk
include selftests/contracts/build.mk
include selftests/d/build.mk

native-tests: $(if $(call sources,fuzz/*.sh),$(FUZZER))
native-tests: $(call needs,$(call programs,$(BUILD),$(LIBGC_SUITE) collector/api/*.sh)) $(HARNESS)
	$(Q)$(MAKE) SAN=$(TEST_SAN) sanitized-tests

# $(call on,PLACE...,PROGRAM...): arguments for selftests/run.
on = $(foreach place,$(1),--on $(place) $(2))

test: native-tests module-tests
	$(Q)selftests/run $(call on,boehm,$(CONTRACT_TESTS)) $(call on,native,$(NATIVE_TESTS)) \
		$(call on,6.1,$(call module-tests-but,$(NEWEST_ONLY))) \
		$(call on,latest,$(call module-tests-but,$(OLDEST_ONLY))) \
		$(call on,6.1-plain,$(filter %/kernel/switches,$(MODULE_TESTS)))

test-kernels: module-tests
	$(Q)selftests/run $(call on,$(foreach kernel,6.1 6.12 latest,$(kernel) $(kernel)-fallback) \
		cloud,$(MODULE_TESTS))

# One at a time, for each keeps the machine busy, and all of them whatever fails.
test-all:
	$(Q)failed=; for goal in test-native test-d-runtime test-kernels test-tsan test-arm64 test-debug test-kcsan \
		test-ordering test-install check-kernels test-chroot; do \
		$(MAKE) $$goal || failed="$$failed $$goal"; \
	done; [ -z "$$failed" ] || { echo "test-all: failed:$$failed" >&2; false; }

test-native: native-tests
	$(Q)selftests/run $(call on,boehm,$(CONTRACT_TESTS)) $(call on,native,$(NATIVE_TESTS))

# Between them these take two thirds of the native time, or need a compiler or a runtime of their own.
SLOW := collector/model/model contracts/staleness differential/% fuzz/% kgcctl/leaks.sh \
	$(addprefix libgc/programs/,programs.sh tools.sh workloads.sh)
NATIVE_NAMES = $(patsubst selftests/%,%,$(patsubst $(BUILD)/%,%,$(NATIVE_TESTS:$(BUILD)/$(TEST_SAN)/%=%)))

test-quick:
	$(Q)$(MAKE) TESTS="$(or $(filter-out $(SLOW),$(NATIVE_NAMES)),$(error no quick test is selected))" \
		test-native

test-tsan: $(HARNESS)
	$(Q)$(MAKE) TEST_SAN=tsan TESTS="$(or $(TESTS),collector)" test-native

test-guest: module-tests
	$(Q)selftests/run $(call on,$(KERNEL),$(MODULE_TESTS))

test-debug: module-tests
	$(Q)KGC_TEST_TIMEOUT=$${KGC_TEST_TIMEOUT:-1800} selftests/run $(call on,debug debug-fallback,$(MODULE_TESTS))

test-kcsan: module-tests
	$(Q)selftests/run $(call on,kcsan,$(MODULE_TESTS))

test-ordering:
	$(Q)selftests/ordering/run

test-in-place: module-tests
	$(Q)selftests/run $(call on,in-place,$(MODULE_TESTS))

test-arm64:
	$(Q)$(MAKE) CROSS=arm64 core-tests $(if $(TESTS),,user)
	$(Q)selftests/run $(call on,arm64,$(ARM64_TESTS))
