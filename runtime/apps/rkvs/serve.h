/* What a server thread does with one request, from its arrival to its answer. */
#ifndef RKVS_SERVE_H
#define RKVS_SERVE_H

#include <nictune/accel.h>

#include "index.h"
#include "rkvs.h"

/* Updates of one record take turns in their order of arrival, whichever threads they reach. */
struct rkvs_turns {
	_Atomic uint64_t taken, served;
};

struct rkvs_service {
	struct nt_fabric *fabric;
	const struct rkvs_plan *plan;
	const struct nt_region *own, *host;
	struct rkvs_turns *turns; /* by record, shared by all threads; NULL without updates */
	struct nt_accel *dma;	  /* this thread's; NULL where no request needs one */
};

enum rkvs_stage {
	RKVS_FETCHING_BUCKET,
	RKVS_FETCHING_RECORD,
	RKVS_AWAITING_TURN,
	RKVS_STORING_RECORD,
	RKVS_ANSWERED /* `buffer` has the answer, of `message.len` bytes */
};

struct rkvs_call {
	struct nt_op message; /* the receive, and then the send */
	struct nt_op transfer;
	struct nt_conn *conn;
	uint8_t *buffer; /* of rkvs_buffer_bytes() */
	struct rkvs_header header;
	struct rkvs_slot entry;
	enum rkvs_stage stage;
	bool must_start; /* `transfer`, for which the DMA queue had no room */
	uint64_t turn;
};

/* Takes up a request that was received. -EBADMSG, with a message, for a malformed one. */
int rkvs_call_begin(const struct rkvs_service *service, struct rkvs_call *call);

/* Goes on with one that is not answered. Returns NT_BUSY, NT_IDLE if it must wait, or an error. */
int rkvs_call_resume(const struct rkvs_service *service, struct rkvs_call *call);

#endif
