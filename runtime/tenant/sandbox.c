/* What a tenant's process may ask of the kernel. Anything else fails with EPERM. */
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process.h"

#ifdef __aarch64__
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH AUDIT_ARCH_X86_64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define ON(name, action) UNLESS_SKIP(SYS_##name, 1), ANSWER(action)
#define ALLOW(name) ON(name, SECCOMP_RET_ALLOW)
#define REFUSAL (SECCOMP_RET_ERRNO | EPERM)

static int install(struct sock_filter *program, size_t count)
{
	const struct sock_fprog filter = {(unsigned short)count, program};

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter)
		       ? -ENOSYS
		       : 0;
}

static int limit_memory(size_t more_bytes)
{
	FILE *sizes = fopen("/proc/self/statm", "re");
	char pages[32] = "";

	if (!sizes)
		return -ENOENT;

	bool is_read = fgets(pages, sizeof(pages), sizes);
	rlim_t bytes = strtoull(pages, NULL, 10) * (size_t)getpagesize() + more_bytes;

	fclose(sizes);
	/* It fails only under a lower limit, which then stays. */
	setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
	return is_read ? 0 : -EIO;
}

int nt_sandbox_drop_privileges(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capset, &header, none) || prctl(PR_SET_DUMPABLE, 0) ||
			       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		       ? -EPERM
		       : 0;
}

_Static_assert(LIBRARY_FD == 0, "a filter can make a call return nothing else");

int nt_sandbox_enter(size_t more_bytes)
{
	/* clang-format off */
	struct sock_filter program[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0), ANSWER(REFUSAL),
		LOAD(nr),
		/* Time and threads. */
		ALLOW(sched_yield), ALLOW(clock_gettime), ALLOW(clock_nanosleep), ALLOW(futex),
		ALLOW(getpid), ALLOW(gettid), ALLOW(getrandom), ALLOW(exit), ALLOW(exit_group),
		ALLOW(restart_syscall),
		/* Memory, but none that the limit misses, and no holes in what the dispatcher polls. */
		ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(brk),
		UNLESS_SKIP(SYS_mmap, 4), LOAD(args[3]),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_SHARED | MAP_HUGETLB, 0, 1),
		ANSWER(REFUSAL), ANSWER(SECCOMP_RET_ALLOW),
		UNLESS_SKIP(SYS_madvise, 6), LOAD(args[2]),
		UNLESS_SKIP(MADV_DONTNEED, 1), ANSWER(SECCOMP_RET_ALLOW),
		UNLESS_SKIP(MADV_HUGEPAGE, 1), ANSWER(SECCOMP_RET_ALLOW), ANSWER(REFUSAL),
		/* The watchdog. */
		ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(sigaltstack),
		ALLOW(timer_settime), ALLOW(timer_delete),
		/* Its descriptors, and the loader. */
		ALLOW(read), ALLOW(pread64), ALLOW(write), ALLOW(writev), ALLOW(sendto), ALLOW(close),
		ALLOW(fstat), ALLOW(newfstatat), ON(openat, SECCOMP_RET_ERRNO | 0), ALLOW(seccomp),
		/* abort(), for itself alone. */
		UNLESS_SKIP(SYS_tgkill, 5), LOAD(args[0]), UNLESS_SKIP((uint32_t)getpid(), 3),
		LOAD(args[2]), UNLESS_SKIP(SIGABRT, 1), ANSWER(SECCOMP_RET_ALLOW),
		ANSWER(REFUSAL),
	};
	/* clang-format on */
	int err = limit_memory(more_bytes);

	return err ? err : install(program, NT_COUNT(program));
}

/* Of two filters' errors, the later one's counts. */
int nt_sandbox_seal(void)
{
	struct sock_filter program[] = {LOAD(nr), ON(openat, REFUSAL), ON(newfstatat, REFUSAL),
					ON(seccomp, REFUSAL), ANSWER(SECCOMP_RET_ALLOW)};

	return install(program, NT_COUNT(program));
}
