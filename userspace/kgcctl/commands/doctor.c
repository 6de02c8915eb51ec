// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Tries what a program would try, as this user, and explains whatever stands in its way. */

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/release.h"
#include "base/variable.h"
#include "kgcctl/commands/commands.h"
#include "kgcctl/reach/channel.h"

#define OLDEST_KERNEL "6.1"
#define LOCKDOWN "/sys/kernel/security/lockdown"
#define HOLD_THREADS "/sys/module/kgc/parameters/hold_threads"
/* UFFD_FEATURE_WP_ASYNC, which is newer than Debian 12's headers. */
#define FEATURE_WP_ASYNC (1 << 15)

/* @wanted is the back end that programs are told to use. */
struct diagnosis {
	json_t *checks;
	const char *wanted;
	enum status status;
};

/* A finding with a @remedy is a warning, unless it comes with a @status. */
static void note(struct diagnosis *diagnosis, enum status status, const char *check,
		 const char *finding, const char *remedy)
{
	const char *result = status ? "fail" : remedy ? "warn" : "ok";

	json_array_append_new(diagnosis->checks,
			      json_pack("{s:s, s:s, s:o, s:s*}", "check", check, "result", result,
					"finding", json_text(finding), "remedy", remedy));
	diagnosis->status = diagnosis->status ?: status;
}

/* To do without the module is a choice, and no fault unless programs insist on it. */
static enum status if_absent(const struct diagnosis *diagnosis, enum status status)
{
	return strcmp(diagnosis->wanted, "kernel") != 0 ? STATUS_OK : status;
}

/* One that is there and does not serve is a fault, unless programs are told to pass it by. */
static enum status if_broken(const struct diagnosis *diagnosis, enum status status)
{
	return strcmp(diagnosis->wanted, "user") != 0 ? status : STATUS_OK;
}

static void check_kernel(struct diagnosis *diagnosis)
{
	struct utsname system;
	bool old;

	uname(&system);
	old = strverscmp(system.release, OLDEST_KERNEL) < 0;
	note(diagnosis, old ? if_absent(diagnosis, STATUS_NO_MODULE) : STATUS_OK, "kernel",
	     system.release, old ? "the module needs Linux " OLDEST_KERNEL " or later" : NULL);
}

static bool locked_down(void)
{
	FILE *file = fopen(LOCKDOWN, "re");
	char modes[128];
	bool locked;

	if (!file)
		return false;
	locked = fgets(modes, sizeof(modes), file) && !strstr(modes, "[none]");
	fclose(file);
	return locked;
}

static void check_holding(struct diagnosis *diagnosis)
{
	static const char signals[] =
		"pauses stop them with a signal, which cuts their sleeps short";
	FILE *file = fopen(HOLD_THREADS, "re");

	if (!file) {
		note(diagnosis, STATUS_OK, "threads", signals,
		     "this kernel or architecture lacks what the module needs to hold them");
		return;
	}
	if (fgetc(file) == 'Y')
		note(diagnosis, STATUS_OK, "threads", "the module holds them without signals",
		     NULL);
	else
		note(diagnosis, STATUS_OK, "threads", signals,
		     "load the module with hold_threads=Y");
	fclose(file);
}

static void check_tracing(struct diagnosis *diagnosis)
{
	const char *remedy = yama_remedy();

	if (remedy)
		note(diagnosis, STATUS_OK, "tracing",
		     "Yama lets this user only read figures and events, and only of heaps in the module",
		     remedy);
}

static void check_module(struct diagnosis *diagnosis)
{
	const char *harvest = string_of(module_facts(), "harvest");

	if (!module_facts()) {
		note(diagnosis, if_absent(diagnosis, STATUS_NO_MODULE), "module", "not loaded",
		     locked_down() ?
			     "the kernel takes only signed modules: run 'mokutil --import /var/lib/dkms/mok.pub', reboot, then 'modprobe kgc'" :
			     "install kgc-dkms and this kernel's headers, then run 'modprobe kgc'");
		return;
	}
	if (module_mismatch()) {
		note(diagnosis, if_broken(diagnosis, STATUS_FAILED), "module", module_mismatch(),
		     "install one version of all of kgc, and load the module again");
		return;
	}
	note(diagnosis, STATUS_OK, "module", "loaded", NULL);
	note(diagnosis, STATUS_OK, "harvest", harvest,
	     strcmp(harvest, "unmap") != 0 ?
		     NULL :
		     "young pauses are shorter with harvest=auto, on a kernel with CONFIG_MAPPING_DIRTY_HELPERS");
	check_holding(diagnosis);
}

/* Returns 0 or an errno. */
static int try_heap(int device)
{
	size_t size = KGC_SPAN(KGC_CHUNK_SIZE) + KGC_CHUNK_SIZE;
	void *space = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kgc_ioc_create create = {
		.size = sizeof(create),
		.abi = KGC_ABI,
		.base = ((uintptr_t)space + KGC_CHUNK_SIZE - 1) & -KGC_CHUNK_SIZE,
		.reserved = KGC_CHUNK_SIZE,
	};
	int error = 0;

	if (space == MAP_FAILED)
		return errno;
	if (ioctl(device, KGC_IOC_CREATE, &create))
		error = errno;
	else
		close(create.out_fd);
	munmap(space, size);
	return error;
}

static bool is_absence(int error)
{
	return error == ENOENT || error == ENODEV || error == ENXIO;
}

static const char *device_remedy(int error)
{
	if (is_absence(error))
		return "load the module; start a container with '--device " KGC_DEVICE "'";
	switch (error) {
	case EACCES:
		return "run 'usermod -aG kgc USER' as root, and log in again";
	case EPERM:
		return "allow the device in this container or service, as with 'DeviceAllow=" KGC_DEVICE
		       " rw'";
	case EMFILE:
	case EDQUOT:
		return "end some programs, or raise the limits in /sys/module/kgc/parameters";
	case EPROTO:
		return "mend the above";
	default:
		return "check free memory";
	}
}

static bool check_device(struct diagnosis *diagnosis)
{
	int device = open(KGC_DEVICE, O_RDWR | O_CLOEXEC);
	int error = device < 0 ? errno : try_heap(device);
	enum status status = error == EACCES || error == EPERM ? STATUS_DENIED : STATUS_FAILED;
	char finding[128];

	if (device >= 0)
		close(device);
	if (!error) {
		note(diagnosis, STATUS_OK, "device", KGC_DEVICE " makes heaps", NULL);
		return true;
	}

	snprintf(finding, sizeof(finding), "cannot %s " KGC_DEVICE ": %s",
		 device < 0 ? "open" : "make a heap on",
		 device >= 0 && error == EMFILE ? "this user is at the limit" : strerror(error));
	note(diagnosis,
	     is_absence(error) ? if_absent(diagnosis, status) : if_broken(diagnosis, status),
	     "device", finding, device_remedy(error));
	return device >= 0 && error != EPROTO;
}

static void check_library(struct diagnosis *diagnosis)
{
	char *dir = private_library_dir();
	char *library = xasprintf("%s/libgc.so.1", dir);
	bool missing = access(library, R_OK);

	note(diagnosis, missing ? STATUS_FAILED : STATUS_OK, "library", library,
	     missing ? "it is missing or unreadable: reinstall kgc" : NULL);
	free(library);
	free(dir);
}

static bool user_tracks_writes(void)
{
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_WP_ASYNC };
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	bool works = fd >= 0 && !ioctl(fd, UFFDIO_API, &api);

	if (fd >= 0)
		close(fd);
	return works && !lk_scan_misses_writes();
}

static void check_backend(struct diagnosis *diagnosis, bool device_opens)
{
	const char *wanted = diagnosis->wanted;
	bool automatic = !*wanted || !strcmp(wanted, "auto");
	bool kernel = automatic ? device_opens : !strcmp(wanted, "kernel");

	if (kernel && device_opens)
		note(diagnosis, STATUS_OK, "backend", "kernel", NULL);
	else if (kernel)
		note(diagnosis, STATUS_FAILED, "backend", "none: KGC_BACKEND insists on the module",
		     "mend the above, or unset KGC_BACKEND");
	else if (!automatic && strcmp(wanted, "user") != 0)
		note(diagnosis, STATUS_FAILED, "backend", "none: KGC_BACKEND has an unknown value",
		     "set it to kernel, user or auto");
	else
		note(diagnosis, STATUS_OK, "backend",
		     user_tracks_writes() ?
			     "user, with writes tracked by userfaultfd" :
			     "user, with every collection full: that needs Linux 6.8.10 and userfaultfd to do better",
		     automatic ? "to use the module, mend the above" :
				 "to use the module, unset KGC_BACKEND");
}

static void note_misspelling(const char *complaint, void *diagnosis)
{
	note(diagnosis, STATUS_OK, "variable", complaint, "correct it, or unset it");
}

enum status cmd_doctor(const struct args *args)
{
	struct diagnosis diagnosis = { .checks = json_array(),
				       .wanted = getenv("KGC_BACKEND") ?: "" };
	json_t *check;
	size_t i;

	check_kernel(&diagnosis);
	check_library(&diagnosis);
	check_module(&diagnosis);
	check_tracing(&diagnosis);
	lk_find_misspelt_variables(note_misspelling, &diagnosis);
	check_backend(&diagnosis, check_device(&diagnosis));

	if (args->json) {
		print_json(stdout, diagnosis.checks);
		return diagnosis.status;
	}
	json_array_foreach(diagnosis.checks, i, check) {
		printf("%-5s %-8s %s\n", string_of(check, "result"), string_of(check, "check"),
		       string_of(check, "finding"));
		if (*string_of(check, "remedy"))
			printf("%15s%s\n", "", string_of(check, "remedy"));
	}
	return diagnosis.status;
}
