#include <rte_ethdev.h>
#include <rte_thash.h>

#include "steer.h"

#define FIRST_DYNAMIC_PORT 49152
#define USUAL_KEY_BYTES 40
#define KEY_WORD RTE_BE32(0x6d5a6d5a)
#define KEY_WORDS KEY_WORD, KEY_WORD, KEY_WORD, KEY_WORD
#define GROUP RTE_ETH_RETA_GROUP_SIZE

/* A key that repeats every 16 bits hashes both directions alike (Woo and Park, 2012). */
static const uint32_t key[] = {KEY_WORDS, KEY_WORDS, KEY_WORDS, KEY_WORDS};

const char *nt_steer_configure(const struct rte_eth_dev_info *info, struct rte_eth_conf *conf)
{
	if (!(info->flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_UDP) ||
	    info->hash_key_size > sizeof(key))
		return "its driver has no RSS for UDP";
	conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	conf->rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
		.rss_key = (uint8_t *)key,
		.rss_key_len = info->hash_key_size ? info->hash_key_size : USUAL_KEY_BYTES,
		.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP,
	};
	return NULL;
}

/* Returns the number of entries, which may depend on the queues, or 0 for an unusable table. */
static uint16_t select_entries(uint16_t id, unsigned queues, struct rte_eth_rss_reta_entry64 *table)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(id, &info) || !rte_is_power_of_2(info.reta_size) ||
	    info.reta_size < queues || info.reta_size > NT_STEER_MAX_ENTRIES)
		return 0;
	for (unsigned i = 0; i < info.reta_size; i++)
		table[i / GROUP].mask |= UINT64_C(1) << i % GROUP;
	return info.reta_size;
}

int nt_steer_set_table(uint16_t id, unsigned queues)
{
	struct rte_eth_rss_reta_entry64 table[NT_STEER_MAX_ENTRIES / GROUP] = {0};
	uint16_t entries = select_entries(id, queues, table);

	for (unsigned i = 0; i < entries; i++)
		table[i / GROUP].reta[i % GROUP] = (uint16_t)(i % queues);
	return entries ? rte_eth_dev_rss_reta_update(id, table, entries) : -ENOTSUP;
}

bool nt_steer_table_is_set(uint16_t id, unsigned queues)
{
	struct rte_eth_rss_reta_entry64 table[NT_STEER_MAX_ENTRIES / GROUP] = {0};
	uint16_t entries = select_entries(id, queues, table);
	bool is_set = entries && rte_eth_dev_rss_reta_query(id, table, entries) == 0;

	for (unsigned queue = 0; is_set && queue < queues; queue++)
		is_set = table[0].reta[queue] == queue;
	return is_set;
}

int nt_steer_choose_port(struct nt_endpoint *chooser, const struct nt_endpoint *other,
			 unsigned queue)
{
	for (uint32_t port = FIRST_DYNAMIC_PORT; port <= UINT16_MAX; port++) {
		uint32_t flow[] = {rte_be_to_cpu_32(chooser->ipv4), rte_be_to_cpu_32(other->ipv4),
				   port << 16 | rte_be_to_cpu_16(other->udp_port)};

		if (rte_softrss(flow, NT_COUNT(flow), (const uint8_t *)key) %
			    NT_STEER_MAX_ENTRIES ==
		    queue) {
			chooser->udp_port = rte_cpu_to_be_16((uint16_t)port);
			return 0;
		}
	}
	return -ENOENT;
}
