/* Stands in for PCIe: reaches this process's memory directly, and another's through the kernel. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "objects.h"

#define MAX_EXPORTS 1024

static uint64_t tokens[MAX_EXPORTS], last_token;

static bool is_own(const struct double_range *range)
{
	return range->pid == (uint64_t)getpid();
}

static bool peek(const struct double_range *range, uint64_t address, void *data, size_t len)
{
	const struct iovec here = {data, len}, there = {double_pointer(address), len};

	if (!is_own(range))
		return process_vm_readv((pid_t)range->pid, &here, 1, &there, 1, 0) == (ssize_t)len;
	memcpy(data, there.iov_base, len);
	return true;
}

bool double_is_published(const struct double_range *range)
{
	uint64_t token = 0;

	if (is_own(range) && range->token_address - (uintptr_t)tokens >= sizeof(tokens))
		return false;
	return peek(range, range->token_address, &token, sizeof(token)) && token &&
	       token == range->token;
}

bool double_read(const struct double_range *range, uint64_t address, void *data, size_t len)
{
	return (!range->token || double_is_published(range)) && peek(range, address, data, len);
}

bool double_write(const struct double_range *range, uint64_t address, void *data, size_t len)
{
	const struct iovec here = {data, len}, there = {double_pointer(address), len};

	if (range->token && !double_is_published(range))
		return false;
	if (!is_own(range))
		return process_vm_writev((pid_t)range->pid, &here, 1, &there, 1, 0) == (ssize_t)len;
	memcpy(there.iov_base, data, len);
	return true;
}

bool double_publish(struct double_range *range)
{
	/* Under Yama, the user's other processes need leave. Elsewhere this fails, to no harm. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	for (size_t i = 0; !range->token && i < MAX_EXPORTS; i++)
		if (!tokens[i]) {
			range->token = tokens[i] = ++last_token;
			range->token_address = (uintptr_t)&tokens[i];
		}
	return range->token;
}

void double_withdraw(const struct double_range *range)
{
	if (range->token)
		*(uint64_t *)double_pointer(range->token_address) = 0;
}
