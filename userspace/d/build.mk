# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# kgc for D: an adapter for each compiler in D_COMPILERS that is there. Included by the top-level
# Makefile.

D_COMPILERS ?= ldc2 gdc
D_FOUND := $(if $(CROSS)$(SAN),,$(shell userspace/d/compilers $(D_COMPILERS)))
D_RUNTIMES := $(foreach found,$(D_FOUND),$(firstword $(subst =, ,$(found))))
D_SOURCES := $(wildcard userspace/d/source/kgc/*.d)

D_PRELOAD := $(OUT)/lib/kgc/libkgc-d.so
D_ADAPTERS := $(foreach name,$(D_RUNTIMES),$(addprefix $(OUT)/lib/kgc/d/$(name),.so .o))

# $(call d-compiler,RUNTIME) and $(call d-pick,RUNTIME,FOR LDC,FOR GDC)
d-compiler = $(patsubst $(1)=%,%,$(filter $(1)=%,$(D_FOUND)))
d-pick = $(if $(filter gdc-%,$(1)),$(3),$(2))

LDC_ADAPTER_FLAGS := -O2 -release -g -w -singleobj -allinst -relocation-model=pic \
	-fthread-model=initial-exec
GDC_ADAPTER_FLAGS := -O2 -frelease -g -Wall -fall-instantiations -fPIC -fno-semantic-interposition \
	-ftls-model=initial-exec -fno-moduleinfo

user: $(D_PRELOAD) $(D_ADAPTERS)

$(D_PRELOAD): private LIBS = $(SHARED) -Wl,--as-needed
$(D_PRELOAD): $(call objects,userspace/d/preload.c)
	$(link)

$(OUT)/obj/userspace/d/adapter-%.o: $(D_SOURCES) userspace/d/build.mk
	$(show) DC $@
	@mkdir -p $(@D)
	$(Q)$(call d-compiler,$*) -c $(D_SOURCES) \
		$(call d-pick,$*,$(LDC_ADAPTER_FLAGS) -of=,$(GDC_ADAPTER_FLAGS) -o )$@
.SECONDARY: $(D_RUNTIMES:%=$(OUT)/obj/userspace/d/adapter-%.o)

# The runtime's symbols are left to the program, which may have its debugging build.
$(OUT)/lib/kgc/d/%.so: private LIBS = -shared -Wl,-z,nodelete,--version-script=$(filter %.map,$^) \
	$(call rpath,../..)
$(OUT)/lib/kgc/d/%.so: $(OUT)/obj/userspace/d/adapter-%.o $(LIBKGC) userspace/d/adapter.map
	$(link)

# An object and not an archive, from which nothing would pull the constructor.
$(OUT)/lib/kgc/d/%.o: $(OUT)/obj/userspace/d/adapter-%.o $(OUT)/obj/libkgc.o
	$(show) LD $@
	@mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib -o $@ $^
