// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The back end that leaves the work to the module. */
#include "backend.h"
#include "error.h"
#include "sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct kernel {
	struct lk_backend backend;
	struct lk_file file;
	uint64_t base;
};

static struct kernel *kernel_of(struct lk_backend *backend)
{
	return (struct kernel *)backend;
}

/* Not open() and close(), where the thread could be cancelled with the heap's lock held. */
static int open_device(void)
{
	return syscall(SYS_openat, AT_FDCWD, KGC_DEVICE, O_RDWR | O_CLOEXEC);
}

static int ask_device(int device, unsigned long request, void *arg)
{
	int error = ioctl(device, request, arg) ? -errno : 0;

	syscall(SYS_close, device);
	return error;
}

static int reopen(struct kernel *kernel)
{
	struct kgc_ioc_open arg = { .size = sizeof(arg), .base = kernel->base };
	int device = open_device();

	if (device < 0)
		return -errno;
	return ask_device(device, KGC_IOC_OPEN, &arg) ?: lk_file_adopt(&kernel->file, arg.out_fd);
}

/* The world has been stopped since the file was checked for the call that these go on with. */
static bool continues_safepoint(unsigned long request)
{
	return request == KGC_IOC_RESUME || request == KGC_IOC_WALK_MORE;
}

static int kernel_call(struct lk_backend *backend, unsigned long request, void *arg)
{
	struct kernel *kernel = kernel_of(backend);
	int fd = continues_safepoint(request) ? lk_load(&kernel->file.fd) :
						lk_file_fd(&kernel->file);

	if (fd >= 0) {
		if (!ioctl(fd, request, arg))
			return 0;
		/* The heap is the parent's: this process was forked without the handlers. */
		if (errno != EPERM)
			return -errno;
		lk_file_close(&kernel->file);
	}
	fd = reopen(kernel);
	if (fd < 0)
		return fd;
	return ioctl(fd, request, arg) ? -errno : 0;
}

static void kernel_wait(struct lk_backend *backend, unsigned int ms)
{
	/* poll() skips a negative descriptor, which leaves the time-out. */
	struct pollfd wanted = { .fd = lk_file_fd(&kernel_of(backend)->file), .events = POLLPRI };

	if (poll(&wanted, 1, (int)ms) > 0 && !(wanted.revents & POLLPRI))
		lk_sleep_us(ms * 1000);
}

static int kernel_fork_child(struct lk_backend *backend)
{
	int fd;

	lk_file_close(&kernel_of(backend)->file);
	fd = reopen(kernel_of(backend));
	return fd < 0 ? fd : 0;
}

static void kernel_destroy(struct lk_backend *backend)
{
	lk_file_close(&kernel_of(backend)->file);
	munmap(backend, sizeof(struct kernel));
}

static int no_device(int error)
{
	const char *remedy = "";

	if (error == ENOENT || error == ENODEV || error == ENXIO)
		remedy = "; load the kgc module, or set KGC_BACKEND=user";
	else if (error == EACCES || error == EPERM)
		remedy = "; join the group that owns it, or set KGC_BACKEND=user";
	return lk_fail(-ENODEV, "cannot open " KGC_DEVICE ": %s%s", strerrordesc_np(error), remedy);
}

/* -ENODEV says that the module is out of this process's reach. */
static int kernel_create(struct kgc_ioc_create *arg, struct lk_backend **backend)
{
	int device = open_device(), error;
	struct lk_file file;
	struct kernel *kernel;

	if (device < 0)
		return no_device(errno);
	error = ask_device(device, KGC_IOC_CREATE, arg) ?: lk_file_adopt(&file, arg->out_fd);
	if (error < 0)
		return lk_fail_to(error, "create a heap in the kgc module");

	kernel = lk_map(sizeof(*kernel));
	if (!kernel) {
		lk_file_close(&file);
		return lk_no_memory();
	}
	*kernel = (struct kernel){ { &lk_kernel_backend }, file, arg->base };
	*backend = &kernel->backend;
	return 0;
}

const struct lk_backend_ops lk_kernel_backend = {
	.name = "kernel",
	.create = kernel_create,
	.destroy = kernel_destroy,
	.call = kernel_call,
	.wait = kernel_wait,
	.fork_child = kernel_fork_child,
};
