/* Reads the task, and gives the node its part. */
#include <stdio.h>

#include "chain.h"

int chain_backup_region(struct nt_run *run, const struct chain *chain, unsigned backup,
			const struct nt_region **out)
{
	bool owns = run->role == NT_CLIENT && run->index == backup;
	size_t len = chain_offset(chain, chain->writers, 0, chain->backup_slot_bytes);
	char name[24];

	snprintf(name, sizeof(name), "backup%u", backup);
	return (owns ? nt_run_export : nt_run_import)(run, name, len, out);
}

static int read_task(struct nt_run *run, struct chain *chain)
{
	chain->has_file = nt_run_text(run, "input");
	if (!chain->has_file && nt_run_text(run, "output"))
		return nt_fail(run->error, -EINVAL, "the task has an output but no input");
	chain->writers =
		(unsigned)nt_run_number(run, "writers", 1, chain->has_file ? 1 : MAX_WRITERS);
	chain->backups = (unsigned)nt_run_number(run, "clients", 1, MAX_BACKUPS);
	chain->compresses = nt_run_number(run, "compress", 0, 1);
	chain->slots = slots_of(&run->tuning);

	size_t blocks = NT_ROUND_UP(chain->slots.bytes, BLOCK_BYTES) / BLOCK_BYTES;

	/* Whole cache lines, since a NIC writes part of one slowly. */
	chain->backup_slot_bytes = (uint32_t)NT_ROUND_UP(
		chain->slots.bytes + blocks * sizeof(struct block_header), 64);
	return mix_read(run, &chain->mix);
}

int chain_prepare(struct nt_run *run)
{
	struct chain *chain = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*chain));
	int err = chain ? read_task(run, chain) : -ENOMEM;

	if (err || (run->role == NT_SOC && !chain_uses_soc(chain)))
		return err;
	if (run->role == NT_CLIENT)
		return backups_prepare(run, chain);
	err = nt_run_region(run, "chunks",
			    chain_offset(chain, chain->writers, 0, chain->slots.bytes),
			    &chain->slots.region);
	return err ? err
		   : (run->role == NT_HOST ? writers_prepare : forwarders_prepare)(run, chain);
}
