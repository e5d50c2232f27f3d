/* Opens the providers that a node's description asks for. */
#include <stdio.h>
#include <stdlib.h>

#include "provider.h"

static const struct {
	const char *name;
	const struct nt_provider *provider;
} table[NT_PROVIDERS] = {
	[NT_VERBS] = {"verbs", &nt_verbs_provider},
	[NT_SIM] = {"sim", &nt_sim_provider},
#ifdef NT_HAS_DOCA
	[NT_DOCA] = {"doca", &nt_doca_provider},
#else
	[NT_DOCA] = {"doca", NULL},
#endif
};

const char *nt_provider_name(enum nt_provider_id id)
{
	return table[id].name;
}

const char *nt_conn_offer_name(char text[NT_OFFER_NAME_BYTES], const char *name, bool accepts)
{
	snprintf(text, NT_OFFER_NAME_BYTES, "conn %s %d", name, accepts);
	return text;
}

static int open_one(struct nt_fabric *fabric, enum nt_provider_id id, json_t *conf)
{
	struct nt_providers *all = fabric->providers;
	const struct nt_provider *provider = table[id].provider;
	int err = provider ? provider->open(fabric, conf, &all->states[id])
			   : nt_fail(&fabric->error, -ENODEV, "the build did not find its library");

	if (!err)
		all->open[id] = provider;
	if (!err || (err != -ENODEV && !json_is_true(json_object_get(conf, "is_optional"))))
		return err;
	json_object_set_new(all->missing, table[id].name,
			    json_pack("{s:s}", "missing", fabric->error.text));
	nt_error_clear(&fabric->error);
	return 0;
}

int nt_providers_open(struct nt_fabric *fabric, json_t *conf)
{
	int err = 0;

	fabric->providers = calloc(1, sizeof(*fabric->providers));
	if (!fabric->providers)
		return nt_fail(&fabric->error, -ENOMEM, "out of memory");
	fabric->providers->missing = json_object();
	for (int id = 0; !err && id < NT_PROVIDERS; id++) {
		json_t *own = json_object_get(conf, table[id].name);

		err = json_is_object(own) ? open_one(fabric, id, own) : 0;
	}
	return err;
}

void nt_providers_describe(struct nt_fabric *fabric, json_t *facts)
{
	const struct nt_providers *all = fabric->providers;

	json_object_update(facts, all->missing);
	for (int id = 0; id < NT_PROVIDERS; id++)
		if (all->open[id])
			json_object_set_new(facts, table[id].name,
					    all->open[id]->describe(all->states[id]));
}

void nt_providers_close(struct nt_fabric *fabric)
{
	struct nt_providers *all = fabric->providers;

	if (!all)
		return;
	for (int id = 0; id < NT_PROVIDERS; id++)
		if (all->open[id])
			all->open[id]->close(all->states[id]);
	json_decref(all->missing);
	free(all);
}
