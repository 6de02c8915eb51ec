# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2154
#
# Starts, watches and ends QEMU. Reads the settings of `run`.

qemu_machine() {
	if [[ $kernel == arm64 ]]; then
		# Emulating pointer authentication, which `max` has, is very slow.
		qemu=(qemu-system-aarch64 -machine virt -cpu neoverse-n1)
		cmdline+=" console=ttyAMA0"
	else
		# The default machine computes its interrupt routes in an ACPI loop, which times out
		# under KASAN. acpi=noirq avoids that too, but leaves the guest with one CPU.
		qemu=(qemu-system-x86_64 -machine q35 -cpu "max$hidden")
		# On a busy host the timer checks fail, leaving a clock that is slow to read.
		cmdline+=" console=ttyS0 no_timer_check tsc=reliable"
	fi

	if [[ $accel == tcg ]]; then
		qemu+=(-accel "tcg,thread=multi")
	else
		qemu+=(-accel "$accel")
	fi
}

# qemu_share TAG DIR
qemu_share() {
	qemu+=(-virtfs "local,mount_tag=$1,path=$2,security_model=none,readonly=on,multidevs=remap")
}

qemu_port() {
	: >"$work/$1"
	qemu+=(-chardev "file,id=$1,path=$work/$1" -device "virtserialport,chardev=$1,name=$1")
}

qemu_start() {
	local qemu port
	local cmdline="loglevel=5 panic=-1 oops=panic sysrq_always_enabled printk.devkmsg=on"

	cmdline+=" mitigations=off cryptomgr.notests kasan_multi_shot"
	# QEMU before 8.1 can keep running a breakpoint that another CPU has patched out, which is
	# an oops. The kernel does most of its patching as it boots, so `supervise` starts the rest.
	cmdline+=" maxcpus=1"
	qemu_machine
	qemu_share host /
	[[ -z $userland ]] || qemu_share userland "$userland"
	qemu+=(-device virtio-serial-pci)
	for port in stdout stderr status; do
		qemu_port "$port"
	done

	mkfifo "$work/keyboard"
	exec {keyboard}<>"$work/keyboard"
	# If this script is killed outright, the guest must not outlive it.
	setpriv --pdeathsig KILL "${qemu[@]}" -m "$memory" -smp "$cpus" \
		-nodefaults -no-user-config -no-reboot -display none -nic none \
		-chardev stdio,id=console,mux=on,signal=off -serial chardev:console \
		-kernel "$kernel_dir/vmlinuz" -initrd "$work/initramfs" -append "$cmdline" \
		<&"$keyboard" >"$work/console" 2>&1 &
	qemu_pid=$!
}

# qemu_wait SECONDS [TEXT]: waits until QEMU ends or its console shows TEXT; fails if time runs out.
qemu_wait() {
	local deadline=$((SECONDS + $1))

	while kill -0 "$qemu_pid" 2>/dev/null; do
		[[ -z ${2-} ]] || ! grep -aqsF "$2" "$work/console" || return 0
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}

# Ctrl-A b makes QEMU send a break, and the kernel takes the next character as a SysRq key. This
# needs nothing from the guest but its serial interrupt.
qemu_sysrq() {
	local size=-1 tries=30

	printf '\001b' >&"$keyboard"
	sleep 0.3
	printf %s "$1" >&"$keyboard"
	while ((tries-- && size != $(stat -c %s "$work/console"))); do
		size=$(stat -c %s "$work/console")
		sleep 1
	done
}

qemu_dump_tasks() {
	qemu_sysrq 9 # Show every log level.
	qemu_sysrq t # All tasks.
	qemu_sysrq l # What each CPU is running.
}

qemu_stop() {
	[[ -n $qemu_pid ]] || return 0
	kill "$qemu_pid" 2>/dev/null || true
	qemu_wait 5 || kill -KILL "$qemu_pid"
}
