/* The `verbs` provider: RDMA on rdma-core, with queue pairs that are connected through offers. */
#ifndef NICTUNE_FABRIC_VERBS_H
#define NICTUNE_FABRIC_VERBS_H

#include <infiniband/verbs.h>
#include <net/if.h>

#include "../provider.h"

#define NT_VERBS_GRH_BYTES 40
#define NT_VERBS_HEADERS_BYTES (NT_QUEUE_DEPTH * 64)

struct nt_verbs {
	struct nt_fabric *fabric;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr limits;
	struct ibv_port_attr port;
	struct ibv_gid_entry gid; /* with its index and its port's number */
	const char *name, *address;
	char netdev[IF_NAMESIZE], driver[32];
	uint8_t traffic_class;
	unsigned conn_count;
	size_t locked_bytes;
};

/* A handle: local memory with its `mr`, or a peer's with its key alone. */
struct nt_verbs_memory {
	struct ibv_mr *mr;
	uint32_t key;
};

/* One direction of a queue pair. Its operations up to `finished` are over. */
struct nt_verbs_lane {
	struct ibv_cq *cq;
	struct nt_op_ring ring;
	uint64_t finished;
	unsigned depth, hint;
	struct ibv_sge pieces[NT_QUEUE_DEPTH][2];
};

struct nt_verbs_conn {
	struct nt_conn conn;
	struct nt_verbs *verbs;
	struct nt_conn_conf conf;
	char name[96], peer_address[64];
	struct ibv_qp *qp;
	struct ibv_ah *ah; /* of a datagram's peer */
	/* Datagrams' routing headers, unread. A line each, since writes to one place are slow. */
	uint8_t *headers;
	uint32_t first_psn, qkey, peer_qpn, peer_qkey, inline_bytes;
	bool connected, broken;

	struct nt_verbs_lane out, in;
	struct nt_signalling signalling;
	struct ibv_send_wr sends[NT_QUEUE_DEPTH];
	struct ibv_recv_wr receives[NT_QUEUE_DEPTH];
};

static inline const char *nt_verbs_link(const struct nt_verbs *verbs)
{
	return verbs->port.link_layer == IBV_LINK_LAYER_ETHERNET ? "ethernet" : "ib";
}

static inline uint32_t nt_verbs_mtu_bytes(enum ibv_mtu mtu)
{
	return UINT32_C(128) << mtu;
}

/* Opens the device that has `verbs->address`, and sets `gid`, `port` and `netdev`. */
int nt_verbs_find(struct nt_verbs *verbs, int wanted_gid_index);

/* Explains why `what` failed with `code`, an errno, and blames memlock where that may be it. */
int nt_verbs_refused(struct nt_verbs *verbs, int code, size_t wanted_bytes, const char *what);

int nt_verbs_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf,
		       struct nt_conn **out);

/* Fills in the two queues. */
void nt_verbs_queues_init(struct nt_verbs_conn *self);

/* A completion's status as a negative errno, and as its likely cause. */
struct nt_verbs_cause {
	int code;
	const char *words;
};

struct nt_verbs_cause nt_verbs_decode(enum ibv_wc_status status);

#endif
