#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hugepages.h"

#define LOCK_TIMEOUT_MS 20000
#define LOCK_RETRY_MS 10

/* As DPDK's --in-memory gets them. A shared mapping reserves its pages without touching them. */
static bool can_reserve(size_t bytes, unsigned page_log2)
{
	int fd = memfd_create("hugepages", MFD_CLOEXEC | MFD_HUGETLB | page_log2 << MAP_HUGE_SHIFT);
	void *pages = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return false;
	if (fstat(fd, &status) == 0) {
		bytes = NT_ROUND_UP(bytes, (size_t)status.st_blksize);
		pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	}
	if (pages != MAP_FAILED)
		munmap(pages, bytes);
	close(fd);
	return pages != MAP_FAILED;
}

/* 2 MiB and 1 GiB, and what Arm has with pages of 16 or 64 KiB. */
static bool are_enough(size_t bytes)
{
	static const unsigned page_log2s[] = {21, 30, 25, 29};

	for (size_t i = 0; i < NT_COUNT(page_log2s); i++)
		if (can_reserve(bytes, page_log2s[i]))
			return true;
	return false;
}

/* DPDK locks a mount even when it puts no file there, and gives up if it cannot. */
static bool mounts_are_readable(void)
{
	FILE *mounts = setmntent("/proc/mounts", "re");
	bool readable = mounts;

	for (const struct mntent *mount; readable && (mount = getmntent(mounts));)
		readable = strcmp(mount->mnt_type, "hugetlbfs") != 0 ||
			   access(mount->mnt_dir, R_OK) == 0;
	if (mounts)
		endmntent(mounts);
	return readable;
}

static bool lock(int fd)
{
	for (int waited_ms = 0; waited_ms < LOCK_TIMEOUT_MS; waited_ms += LOCK_RETRY_MS) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0)
			return true;
		if (errno != EWOULDBLOCK)
			break;
		usleep(LOCK_RETRY_MS * 1000);
	}
	return false;
}

int nt_hugepages_claim(size_t bytes)
{
	int fd = open("/sys/kernel/mm/hugepages", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -ENOMEM;
	if (lock(fd) && are_enough(bytes) && mounts_are_readable())
		return fd;
	close(fd);
	return -ENOMEM;
}
