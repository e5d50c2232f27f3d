#include "esp.h"

static int prepare(struct nt_run *run)
{
	struct tunnel *tunnel;
	int err = tunnel_open(run, &tunnel);

	if (err)
		return err;

	struct capture_app app = {
		.actor = gateway_actor,
		.arg = tunnel,
		.verdicts =
			{
				[ESP_PASSED] = tunnel->is_inbound ? "decrypted" : "encrypted",
				[ESP_NOT_IP] = "not_ip",
				[ESP_MALFORMED] = "malformed",
				[ESP_CUT] = "cut_short",
				[ESP_TOO_LONG] = "too_long",
				[ESP_EXHAUSTED] = "exhausted",
				[ESP_FOREIGN] = "foreign",
				[ESP_FRAGMENT] = "fragments",
				[ESP_ALTERED] = "altered",
				[ESP_REPLAYED] = "replayed",
				[ESP_TOO_OLD] = "too_old",
			},
	};

	traffic_describe(&app);
	return capture_prepare(run, &app);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}
