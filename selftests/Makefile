# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The targets that kselftest users expect. run_tests needs kgc.ko loaded on this machine.

.PHONY: all run_tests

all:
	@$(MAKE) --no-print-directory -C .. module-tests

run_tests:
	@$(MAKE) --no-print-directory -C .. test-in-place
