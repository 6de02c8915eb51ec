# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The collector and a fake platform, built by clang for libFuzzer. Included by selftests/build.mk.

FUZZ_OUT := $(BUILD)/fuzz
FUZZER := $(FUZZ_OUT)/fuzzer
FUZZ_OBJS := $(patsubst %.c,$(FUZZ_OUT)/obj/%.o, \
	$(wildcard kmod/gc/*.c kmod/gc/*/*.c selftests/fuzz/*.c))
FUZZ_FLAGS := -O1 -g -pthread -fsanitize=fuzzer $(SANITIZE_asan)

# Tracing comparisons halves the speed, and finds little where the input picks from menus.
$(FUZZ_OUT)/obj/%.o: %.c selftests/fuzz/build.mk | test-packages
	$(show) CLANG $<
	@mkdir -p $(@D)
	$(Q)clang -std=gnu11 $(SHIM) $(INCLUDES) -D_GNU_SOURCE -fno-strict-aliasing $(WARNINGS) \
		-Wno-missing-field-initializers $(FUZZ_FLAGS) -fno-sanitize-coverage=trace-cmp \
		-MMD -MP -c -o $@ $<

$(FUZZER): $(FUZZ_OBJS)
	$(show) LD $@
	$(Q)clang $(FUZZ_FLAGS) -o $@ $^

.PHONY: fuzz
fuzz: $(FUZZER)
	$(Q)selftests/fuzz/run.sh $(FUZZ_SECONDS)

-include $(FUZZ_OBJS:.o=.d)
