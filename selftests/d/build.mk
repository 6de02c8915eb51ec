# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# D programs, made as their authors would make them, with each compiler. Included by
# selftests/build.mk.

D_TESTS := $(call programs,$(BUILD),d/programs.sh)
D_TEST_DIR := $(OUT)/selftests/d
D_TEST_PROGRAMS := $(foreach name,$(D_RUNTIMES), \
	$(addprefix $(D_TEST_DIR)/$(name)/,shared static linked plugin.so leaker))

# $(call d-build,FLAGS FOR LDC,FLAGS FOR GDC): for a rule whose stem is the runtime.
define d-build
$(show) DC $@
@mkdir -p $(@D)
$(Q)$(call d-compiler,$*) $^ $(call d-pick,$*,$(1) -singleobj -od=$(@D) -of=,$(2) -o )$@
endef

$(D_TEST_DIR)/%/cases.o: $(wildcard selftests/d/cases/*.d)
	$(call d-build,-c -g -w,-c -g -Wall)
$(D_TEST_DIR)/%/shared: $(D_TEST_DIR)/%/cases.o
	$(call d-build,-link-defaultlib-shared,-shared-libphobos)
$(D_TEST_DIR)/%/static: $(D_TEST_DIR)/%/cases.o
	$(call d-build,-link-defaultlib-shared=false -defaultlib=druntime-ldc,-static-libphobos)
$(D_TEST_DIR)/%/linked: $(D_TEST_DIR)/%/cases.o $(OUT)/lib/kgc/d/%.o
	$(call d-build,-link-defaultlib-shared=false -defaultlib=druntime-ldc,-static-libphobos)
$(D_TEST_DIR)/%/plugin.so: selftests/d/plugin.d
	$(call d-build,-shared -link-defaultlib-shared,-shared -fPIC -shared-libphobos)
$(D_TEST_DIR)/%/leaker: selftests/kgcctl/leakers/server.d
	$(call d-build,-O -g -link-defaultlib-shared,-O2 -g -shared-libphobos)
.SECONDARY: $(D_RUNTIMES:%=$(D_TEST_DIR)/%/cases.o)

.PHONY: d-programs d-programs-found
d-programs-found: user $(D_TEST_PROGRAMS)
	@:

# Make looks for the compilers when it starts, and they may have been installed since.
d-programs: user test-packages
	$(Q)$(MAKE) d-programs-found

NATIVE_TESTS += $(D_TESTS)
MODULE_TESTS += $(D_TESTS)
NEWEST_ONLY += %/d/programs.sh
native-tests module-tests: $(if $(D_TESTS),d-programs)

.PHONY: test-d-runtime
test-d-runtime: d-programs
	$(Q)selftests/d/runtime-tests $$(userspace/d/compilers $(D_COMPILERS))
