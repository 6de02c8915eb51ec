# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The libraries and the programs. Included by the top-level Makefile.

SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# TSan does not see fences. That can add reports, but hides none.
SANITIZE_tsan := -fsanitize=thread -Wno-tsan
SANITIZE := $(if $(SAN),$(or $(SANITIZE_$(SAN)),$(error SAN must be asan or tsan)))

ifeq ($(CROSS),arm64)
override CC := aarch64-linux-gnu-gcc
override AR := aarch64-linux-gnu-ar
override OBJCOPY := aarch64-linux-gnu-objcopy
else ifneq ($(CROSS),)
$(error CROSS must be arm64)
endif

OUT := $(BUILD)$(addprefix /,$(CROSS))$(addprefix /,$(SAN))

OBJCOPY ?= objcopy
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
# A compiler that kgc has not been tested with may find new things to warn of.
WERROR ?= $(if $(filter bookworm trixie,$(DEBIAN_RELEASE)),1)
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-sign-compare $(if $(filter 1,$(WERROR)),-Werror)
INCLUDES := -Iuapi -Iuserspace/libkgc/include -iquote userspace
# Only for code on the shim: kmod/gc/gc.h would hide the <gc/gc.h> of Debian's libgc.
SHIM := -Iuserspace/platform/shim -Ikmod -DKGC_TEST_SWITCHES
CODEGEN := -fPIC -fvisibility=hidden -fno-strict-aliasing -ftls-model=initial-exec -pthread

# FLAGS and LIBS are set per target. FLAGS comes first so that the shim can hide kmod/'s headers.
COMPILE = $(FLAGS) $(INCLUDES) -D_GNU_SOURCE $(CPPFLAGS) $(CODEGEN) $(WARNINGS) $(SANITIZE)
LINKER = $(CC)

define link
$(show) LD $@
@mkdir -p $(@D)
$(Q)$(LINKER) -pthread $(SANITIZE) -Wl,-z,now $(LDFLAGS) -o $@ $(filter-out %.map %.a,$^) \
	$(filter %.a,$^) $(LIBS) -lm
endef

# $(call objects,GLOB...)
objects = $(patsubst %,$(OUT)/obj/%.o,$(basename $(sort $(wildcard $(1)))))
# $(call rpath,DIRECTORY): relative to the program, so that a build directory can be moved.
rpath = -Wl,-rpath,'$$ORIGIN/$(1)'

SHIMMED_OBJS := $(call objects,kmod/gc/*.c kmod/gc/*/*.c userspace/platform/*.c \
	userspace/libkgc/backend/*.c)
LIBKGC_OBJS := $(sort $(call objects,userspace/base/*.c userspace/libkgc/*/*.c) $(SHIMMED_OBJS))
LIBGC_OBJS := $(call objects,userspace/libgc/*/*.c)
KGCCTL_OBJS := $(call objects,userspace/kgcctl/*.c userspace/kgcctl/*/*.c \
	userspace/base/release.c userspace/base/spelling.c userspace/base/units.c)
EXAMPLE_OBJS := $(call objects,userspace/examples/*.c)

LIBKGC := $(OUT)/lib/libkgc.so.0
LIBGC := $(OUT)/lib/kgc/libgc.so.1
# What a program needs to be linked with it. packaging/bdw-gc.pc.in says why it has two names.
LIBGC_LINKS := $(addprefix $(OUT)/lib/kgc/,libgc.so libgc-kgc.so libgc-kgc.a)
LIBGC_DEV := $(LIBGC_LINKS) $(addprefix $(OUT)/lib/kgc/,libgc.a bdw-gc.pc)
KGCCTL_PACKAGES := libnl-genl-3.0 jansson libdw libelf zlib libevent_core libevent_extra
KGCCTL_LIBS = $$(pkg-config --libs $(KGCCTL_PACKAGES)) -liberty

.PHONY: user
user: $(LIBKGC) $(OUT)/lib/libkgc.so $(OUT)/lib/libkgc.a $(OUT)/bin/kgc-example
user: $(LIBGC) $(LIBGC_DEV)
# The cross toolchain comes without libnl and jansson.
user: $(if $(CROSS),,$(OUT)/bin/kgcctl)

$(SHIMMED_OBJS): FLAGS = $(SHIM)
$(LIBGC_OBJS) $(call objects,userspace/libkgc/threads/park.c): FLAGS = -fexceptions
$(call objects,userspace/examples/main.c): $(wildcard userspace/examples/scripts/*.lisp)
$(KGCCTL_OBJS): FLAGS = $$(pkg-config --cflags $(KGCCTL_PACKAGES))
$(call objects,userspace/kgcctl/main.c): FLAGS += -DKGC_VERSION='"$(VERSION)"'
$(call objects,userspace/kgcctl/main.c): dkms.conf

$(OUT)/obj/%.o: %.c userspace/build.mk | build-packages
	$(show) CC $<
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 $(COMPILE) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/obj/%.o: %.cc userspace/build.mk | build-packages
	$(show) CXX $<
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=gnu++17 $(COMPILE) $(CXXFLAGS) -MMD -MP -c -o $@ $<

# Clang leaves a sanitizer's runtime for the program to supply. A signal handler, a thread-exit
# destructor and threads of ours outlive any dlclose().
SHARED = -shared -Wl,-z,nodelete,-soname,$(@F) $(if $(SAN),,-Wl,-z,defs)

$(LIBKGC): private LIBS = $(SHARED)
$(LIBKGC): $(LIBKGC_OBJS)
	$(link)

$(LIBGC): private LIBS = $(SHARED) -Wl,--version-script=$(filter %.map,$^)
$(LIBGC): $(LIBGC_OBJS) $(LIBKGC_OBJS) userspace/libgc/libgc.map
	$(link)

$(OUT)/lib/libkgc.so: $(LIBKGC)
$(filter %.so,$(LIBGC_LINKS)): $(LIBGC)
$(filter %.a,$(LIBGC_LINKS)): $(OUT)/lib/kgc/libgc.a
$(OUT)/lib/libkgc.so $(LIBGC_LINKS):
	$(Q)ln -sf $(<F) $@

# One object, so that the internal names can be made local and cannot clash with a program's. Its
# section groups are dissolved, or the linker would drop ours for a program's of the same name.
$(OUT)/obj/libkgc.o: $(LIBKGC_OBJS)
$(OUT)/obj/libgc.o: $(filter-out %/dlopen.o,$(LIBGC_OBJS)) $(LIBKGC_OBJS)
$(OUT)/obj/libgc.o: private EXPORTS = --wildcard --keep-global-symbol='GC_*'
$(OUT)/obj/libkgc.o $(OUT)/obj/libgc.o:
	$(show) LD $@
	$(Q)$(CC) -r -nostdlib -Wl,--force-group-allocation -o $@ $^
	$(Q)$(OBJCOPY) --localize-hidden $(EXPORTS) $@

$(OUT)/lib/libkgc.a: $(OUT)/obj/libkgc.o
$(OUT)/lib/kgc/libgc.a: $(OUT)/obj/libgc.o $(filter %/dlopen.o,$(LIBGC_OBJS))
$(OUT)/lib/libkgc.a $(OUT)/lib/kgc/libgc.a:
	$(show) AR $@
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

# $(call bdw-gc.pc,DIRECTORY): a command that prints that file.
bdw-gc.pc = sed 's|@PRIVATE@|$(1)|' packaging/bdw-gc.pc.in

# It names its directory, which may have been moved, so it is compared on every run.
$(OUT)/lib/kgc/bdw-gc.pc: FORCE
	@mkdir -p $(@D)
	$(Q)$(call bdw-gc.pc,$(abspath $(@D))) | cmp -s - $@ || $(call bdw-gc.pc,$(abspath $(@D))) >$@

# The C++ library is for its demangler.
$(OUT)/bin/kgcctl: private LIBS = $(KGCCTL_LIBS)
$(OUT)/bin/kgcctl: $(KGCCTL_OBJS)
	$(link)

$(OUT)/bin/kgc-example: private LIBS = $(call rpath,../lib)
$(OUT)/bin/kgc-example: $(EXAMPLE_OBJS) $(LIBKGC)
	$(link)

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
