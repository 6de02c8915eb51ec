# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The benchmarks. They link with Debian's libgc, and LD_LIBRARY_PATH puts kgc in its place.

BENCH_PROGRAMS := $(patsubst userspace/%.c,$(OUT)/%,$(wildcard userspace/bench/*.c))
BENCH_LIB := $(OUT)/obj/userspace/bench/lib.a

.PHONY: bench-programs
bench-programs: $(BENCH_PROGRAMS)

$(BENCH_LIB): $(call objects,userspace/bench/lib/*.c)
	$(show) AR $@
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BENCH_PROGRAMS): private LIBS = -Wl,--as-needed -lgc
$(BENCH_PROGRAMS): $(OUT)/bench/%: $(OUT)/obj/userspace/bench/%.o $(BENCH_LIB)
	$(link)

# kgc-example, and the same interpreter on libgc.
LISP_ON_LIBGC := $(filter-out %/memory.c,$(wildcard userspace/examples/*.c)) \
	userspace/bench/lisp/memory.c

bench-programs: $(OUT)/bin/kgc-example $(OUT)/bench/lisp-on-libgc

$(OUT)/bench/lisp-on-libgc: $(LISP_ON_LIBGC) $(wildcard userspace/examples/*.h userspace/examples/*/*)
	$(show) CCLD $@
	@mkdir -p $(@D)
	$(Q)$(CC) -std=gnu11 $(COMPILE) $(CFLAGS) -DTAG_SHIFT=0 $(LDFLAGS) -o $@ $(LISP_ON_LIBGC) -lgc -lm

# Optimizing takes Crystal a minute, so its cache outlasts the build directory.
$(OUT)/bench/http-server: userspace/bench/http/server.cr | bench-packages
	$(show) CRYSTAL $@
	@mkdir -p $(@D)
	$(Q)CRYSTAL_CACHE_DIR=$$(bash -c '. scripts/lib.sh && echo "$$CACHE"')/crystal \
		crystal build --release --no-debug -o $@ $<

$(OUT)/bench/d-rows: userspace/bench/d/rows.d
	$(show) DC $@
	@mkdir -p $(@D)
	$(Q)ldc2 -O2 -release -w -link-defaultlib-shared -od=$(OUT)/obj/userspace/bench -of=$@ $<

# Make looks for D compilers when it starts, and LDC may have been installed since.
.PHONY: d-bench
d-bench: user | bench-packages
	$(Q)$(MAKE) user $(OUT)/bench/d-rows

.PHONY: bench-packages
bench-packages:
	$(Q)scripts/install-packages bench
