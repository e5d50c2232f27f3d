#include <string.h>

#include "bench.h"

static const struct {
	const char *name;
	nt_prepare_fn prepare;
} parts[] = {
	{"replay", bench_replay},   {"echo", bench_echo}, {"bare_acl", bench_bare_acl},
	{"channel", bench_channel}, {"ring", bench_ring}, {"actors", bench_actors},
	{"engine", bench_engine},
};

static int prepare(struct nt_run *run)
{
	const char *name = nt_run_text(run, "part");

	for (size_t i = 0; name && i < NT_COUNT(parts); i++)
		if (strcmp(name, parts[i].name) == 0)
			return parts[i].prepare(run);
	return nt_fail(run->error, -EINVAL, "the task needs a known `part`");
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}
