# SPDX-License-Identifier: GPL-2.0 OR MIT

kgc-sources := $(sort $(wildcard $(addprefix $(src)/kmod/,*.c mm/*.c gc/*.c)))

obj-m := kgc.o
kgc-y := $(patsubst $(src)/%.c,%.o,$(kgc-sources))

ccflags-y := -I$(src)/uapi -I$(src)/kmod -Werror
