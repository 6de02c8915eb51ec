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
