/* The kinds of traffic that a pipeline's entry can have. */
#ifndef NICTUNE_TRAFFIC_SOURCES_H
#define NICTUNE_TRAFFIC_SOURCES_H

#include "../../pool/traffic.h"

/* Frames of `size` bytes in `flows` flows, or as many connections' events. */
int traffic_load_open(struct nt_run *run, const struct nt_pipeline *pipeline,
		      struct pool_traffic **out);

/* The capture `pcap_in`. What passes goes to any `pcap_out`, in the same order. */
int traffic_replay_open(struct nt_run *run, const struct nt_pipeline *pipeline,
			struct pool_traffic **out);

/* TCP clients at `listen`, and the servers `peer0` and so on behind them. */
int traffic_sockets_open(struct nt_run *run, struct pool_traffic **out);

/* Of a frame, or of a socket event. */
void traffic_steer(const struct nt_pipeline *pipeline, const struct nt_parcel *parcel,
		   struct nt_key *key);

#endif
