/* The firewall's rules as a pipeline, which remembers each flow's verdict. */
#include "../firewall/firewall.h"
#include "pipelines.h"

#define VERDICT_LIFESPAN_NS (10 * NT_S)

static unsigned parse(struct nt_replica *self, struct nt_parcel *parcel)
{
	const struct firewall *firewall = self->arg;
	unsigned verdict = read_frame(self->fabric, parcel, &(struct frame){0});

	return verdict == NOT_IP && firewall->rules.allows_non_ip ? NT_PASS : verdict;
}

static unsigned classify(struct nt_replica *self, struct nt_parcel *parcel)
{
	const struct firewall *firewall = self->arg;
	struct nt_key key = {{0}};
	struct frame frame;
	uint32_t rule;

	if (read_frame(self->fabric, parcel, &frame))
		return NT_PASS;
	flow_key(&frame, &key);

	const uint8_t *known = nt_state_get(self, &key);

	if (known)
		return *known;
	classifier_match(&firewall->classifiers[frame.flow.version == 6], self->fabric,
			 (const struct flow *[]){&frame.flow}, 1, &rule);

	uint8_t verdict = !rule					 ? UNMATCHED
			  : firewall->rules.all[rule - 1].allows ? NT_PASS
								 : DENIED;

	nt_state_set(self, &key, &verdict);
	return verdict;
}

int define_firewall(struct nt_run *run, struct nt_pipeline *out)
{
	struct firewall *firewall = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*firewall));
	int err = firewall ? rules_open(run, &firewall->rules) : -ENOMEM;

	for (unsigned i = 0; !err && run->role != NT_CLIENT && i < 2; i++)
		err = classifier_open(run, &firewall->rules, i ? 6 : 4, &firewall->classifiers[i]);
	*out = (struct nt_pipeline){
		{
			{"parse", .filter = parse},
			{"classify", .filter = classify, .key_bytes = sizeof(struct flow),
			 .value_bytes = 1, .lifespan_ns = VERDICT_LIFESPAN_NS},
		},
		{FLAW_NAMES, [NOT_IP] = "not_ip", [DENIED] = "denied", [UNMATCHED] = "unmatched"},
		firewall,
		.keeps_frames = true,
	};
	return err;
}
