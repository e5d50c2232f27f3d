/* Creates a queue pair, and connects it to the one in the peer's offer. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "verbs.h"

#define WANTED_INLINE_BYTES 220 /* what fills four of mlx5's 64-byte blocks for a write */
#define PSN_MASK 0xffffff
#define QKEY_MASK 0x7fffffff /* the keys with the top bit are the kernel's */
#define HOP_LIMIT 64

/* Seven tries of 4.096 us * 2^16 make silence an error in about 2 s. rxe takes 7 for endless. */
#define ACK_TIMEOUT_LOG2 16
#define RETRIES 6

/* A send waits for a receive without end, so each caller has a deadline of its own. */
#define RNR_RETRY_ALWAYS 7
#define RNR_WAIT_10_US 1

struct peer {
	int qpn, psn, qkey, lid, mtu, reads;
	const char *gid, *address, *link;
};

static void make_offer(struct nt_verbs_conn *self)
{
	const struct nt_verbs *verbs = self->verbs;
	char name[NT_OFFER_NAME_BYTES], gid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, verbs->gid.gid.raw, gid, sizeof(gid));
	nt_offer(verbs->fabric, nt_conn_offer_name(name, self->name, self->conf.accepts),
		 json_pack("[iiiiiisss]", self->qp->qp_num, self->first_psn, self->qkey,
			   verbs->port.lid, verbs->port.active_mtu, verbs->limits.max_qp_rd_atom,
			   gid, verbs->address, nt_verbs_link(verbs)));
}

static int read_offer(struct nt_verbs_conn *self, struct peer *peer, struct ibv_ah_attr *route)
{
	const struct nt_verbs *verbs = self->verbs;
	const char *role = nt_role_name(self->conf.peer);
	char name[NT_OFFER_NAME_BYTES];

	if (json_unpack(nt_offered(verbs->fabric,
				   nt_conn_offer_name(name, self->name, !self->conf.accepts)),
			"[iiiiiisss]", &peer->qpn, &peer->psn, &peer->qkey, &peer->lid, &peer->mtu,
			&peer->reads, &peer->gid, &peer->address, &peer->link) ||
	    peer->mtu < IBV_MTU_256 || peer->reads < 0 ||
	    inet_pton(AF_INET6, peer->gid, route->grh.dgid.raw) != 1)
		return nt_fail(&verbs->fabric->error, -EPROTO, "the %s offers no connection %s",
			       role, self->name);
	if (strcmp(peer->link, nt_verbs_link(verbs)) != 0)
		return nt_fail(&verbs->fabric->error, -EPROTO,
			       "one of this node and the %s has InfiniBand, and the other RoCE",
			       role);
	snprintf(self->peer_address, sizeof(self->peer_address), "%s", peer->address);
	route->is_global = verbs->port.link_layer == IBV_LINK_LAYER_ETHERNET ||
			   verbs->port.flags & IBV_QPF_GRH_REQUIRED;
	route->dlid = (uint16_t)peer->lid;
	route->port_num = (uint8_t)verbs->gid.port_num;
	route->grh.sgid_index = (uint8_t)verbs->gid.gid_index;
	route->grh.hop_limit = HOP_LIMIT;
	route->grh.traffic_class = verbs->traffic_class;
	return 0;
}

/* Both return an errno. */
static int ready_reliable(struct nt_verbs_conn *self, const struct peer *peer,
			  struct ibv_qp_attr *attr)
{
	const struct ibv_device_attr *limits = &self->verbs->limits;

	attr->dest_qp_num = (uint32_t)peer->qpn;
	attr->rq_psn = (uint32_t)peer->psn;
	attr->max_dest_rd_atomic = (uint8_t)NT_MIN(limits->max_qp_rd_atom, UINT8_MAX);
	attr->min_rnr_timer = RNR_WAIT_10_US;

	int code = ibv_modify_qp(self->qp, attr,
				 IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					 IBV_QP_MIN_RNR_TIMER);

	self->conn.outstanding_reads = NT_MIN(self->conn.outstanding_reads, (unsigned)peer->reads);
	attr->qp_state = IBV_QPS_RTS;
	attr->timeout = ACK_TIMEOUT_LOG2;
	attr->retry_cnt = RETRIES;
	attr->rnr_retry = RNR_RETRY_ALWAYS;
	attr->max_rd_atomic = (uint8_t)self->conn.outstanding_reads;
	return code ? code
		    : ibv_modify_qp(self->qp, attr,
				    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
					    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					    IBV_QP_MAX_QP_RD_ATOMIC);
}

static int ready_datagram(struct nt_verbs_conn *self, const struct peer *peer,
			  struct ibv_qp_attr *attr)
{
	self->peer_qpn = (uint32_t)peer->qpn;
	self->peer_qkey = (uint32_t)peer->qkey;
	self->conn.requests.max_bytes = self->conn.mtu_bytes;
	self->ah = ibv_create_ah(self->verbs->pd, &attr->ah_attr);
	if (!self->ah)
		return errno ? errno : EHOSTUNREACH;

	int code = ibv_modify_qp(self->qp, attr, IBV_QP_STATE);

	attr->qp_state = IBV_QPS_RTS;
	return code ? code : ibv_modify_qp(self->qp, attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

static int conn_connect(struct nt_conn *conn)
{
	struct nt_verbs_conn *self = (struct nt_verbs_conn *)conn;
	const struct nt_verbs *verbs = self->verbs;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR, .sq_psn = self->first_psn};
	struct peer peer;
	int err = read_offer(self, &peer, &attr.ah_attr);

	if (err)
		return err;
	attr.path_mtu = NT_MIN(verbs->port.active_mtu, (enum ibv_mtu)peer.mtu);
	conn->mtu_bytes = nt_verbs_mtu_bytes(attr.path_mtu);

	int code = self->conf.transport == NT_RELIABLE ? ready_reliable(self, &peer, &attr)
						       : ready_datagram(self, &peer, &attr);

	self->connected = !code;
	/* The kernel looks for the peer's Ethernet address here. */
	return code ? nt_fail(&verbs->fabric->error, -EHOSTUNREACH,
			      "%s finds no way from %s to the %s at %s (%s): check the link, the "
			      "route and both addresses",
			      verbs->name, verbs->address, nt_role_name(self->conf.peer),
			      self->peer_address, strerror(code))
		    : 0;
}

static void conn_close(struct nt_conn *conn)
{
	struct nt_verbs_conn *self = (struct nt_verbs_conn *)conn;

	if (self->qp) {
		ibv_destroy_qp(self->qp);
		self->verbs->conn_count--;
	}
	if (self->ah)
		ibv_destroy_ah(self->ah);
	if (self->out.cq)
		ibv_destroy_cq(self->out.cq);
	if (self->in.cq)
		ibv_destroy_cq(self->in.cq);
	nt_memory_free(self->verbs->fabric, NT_MEMORY_NETWORK, self->headers,
		       NT_VERBS_HEADERS_BYTES);
	nt_memory_free(self->verbs->fabric, NT_MEMORY_PLAIN, self, sizeof(*self));
}

/* No call tells how much a device can inline, so ask for less until it agrees. */
static void create_qp(struct nt_verbs_conn *self)
{
	bool reliable = self->conf.transport == NT_RELIABLE;

	for (uint32_t wanted = WANTED_INLINE_BYTES; !self->qp; wanted /= 2) {
		struct ibv_qp_init_attr attr = {
			.send_cq = self->out.cq,
			.recv_cq = self->in.cq,
			.cap = {self->out.depth, NT_MAX(self->in.depth, 1), 1, reliable ? 1 : 2,
				wanted},
			.qp_type = reliable ? IBV_QPT_RC : IBV_QPT_UD,
		};

		self->qp = ibv_create_qp(self->verbs->pd, &attr);
		self->inline_bytes = wanted;
		if (!wanted)
			break;
	}
}

/* Some functions allow far fewer queue pairs than they state. */
static int create_queues(struct nt_verbs_conn *self)
{
	struct nt_verbs *verbs = self->verbs;

	self->out.cq = ibv_create_cq(verbs->context, (int)self->out.depth + 1, NULL, NULL, 0);
	if (self->out.cq)
		self->in.cq = ibv_create_cq(verbs->context, (int)self->in.depth + 1, NULL, NULL, 0);
	if (self->in.cq)
		create_qp(self);
	if (self->qp) {
		verbs->conn_count++;
		return 0;
	}

	char what[64];
	int code = errno;

	snprintf(what, sizeof(what), "make queue pair number %u", verbs->conn_count + 1);

	int err = nt_verbs_refused(verbs, code, 0, what);

	return err == -EIO && verbs->conn_count ? -ENODEV : err;
}

static int initialize(struct nt_verbs_conn *self)
{
	struct nt_verbs *verbs = self->verbs;
	uint32_t random[2];
	int err = nt_entropy(verbs->fabric, random, sizeof(random));

	if (err)
		return err;
	self->first_psn = random[0] & PSN_MASK;
	self->qkey = random[1] & QKEY_MASK;

	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = (uint8_t)verbs->gid.port_num,
		.qkey = self->qkey,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
				   (verbs->limits.atomic_cap ? IBV_ACCESS_REMOTE_ATOMIC : 0),
	};
	int own = self->conf.transport == NT_RELIABLE ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;
	int code = ibv_modify_qp(self->qp, &attr,
				 IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | own);

	return code ? nt_verbs_refused(verbs, code, 0, "set up a queue pair") : 0;
}

int nt_verbs_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf,
		       struct nt_conn **out)
{
	struct nt_verbs *verbs = nt_provider_state(fabric, NT_VERBS);
	struct nt_verbs_conn *self = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->conn = (struct nt_conn){
		.connect = conn_connect,
		.close = conn_close,
		.mtu_bytes = nt_verbs_mtu_bytes(verbs->port.active_mtu),
		.outstanding_reads = (unsigned)NT_MIN(verbs->limits.max_qp_init_rd_atom, UINT8_MAX),
		.link = nt_verbs_link(verbs),
		.has_atomics = verbs->limits.atomic_cap != IBV_ATOMIC_NONE,
	};
	self->verbs = verbs;
	self->conf = *conf;
	self->out.depth = conf->depth;
	self->in.depth = conf->receives;
	snprintf(self->name, sizeof(self->name), "%s", conf->name);
	if (conf->transport == NT_DATAGRAM)
		self->headers = nt_memory_alloc(fabric, NT_MEMORY_NETWORK, NT_VERBS_HEADERS_BYTES);

	int err = conf->transport == NT_DATAGRAM && !self->headers ? -ENOMEM : create_queues(self);

	if (!err)
		err = initialize(self);
	if (err) {
		conn_close(&self->conn);
		return err;
	}
	nt_verbs_queues_init(self);
	make_offer(self);
	*out = &self->conn;
	return 0;
}
