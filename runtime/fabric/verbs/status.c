/* What each completion error means for the user. */
#include "verbs.h"

static const char no_answer[] = "the peer acknowledged nothing: it is gone, or the network drops "
				"the packets (check the link, the route, and the MTU on every hop)";
static const char not_used[] = "the device reports a kind of work that nictune does not post, "
			       "which points at its driver or firmware";

static const struct nt_verbs_cause causes[] = {
	[IBV_WC_LOC_LEN_ERR] = {-EMSGSIZE,
				"a message is longer than its buffer or the port's limit"},
	[IBV_WC_LOC_QP_OP_ERR] = {-EINVAL, "this device cannot do that on this queue pair"},
	[IBV_WC_LOC_EEC_OP_ERR] = {-EIO, not_used},
	[IBV_WC_LOC_PROT_ERR] = {-EFAULT,
				 "the local buffer is not registered, or an IOMMU bars it"},
	[IBV_WC_WR_FLUSH_ERR] = {-ECONNABORTED,
				 "the queue pair had failed: the peer sent a request that it could "
				 "not serve, or the device was reset"},
	[IBV_WC_MW_BIND_ERR] = {-EIO, not_used},
	[IBV_WC_BAD_RESP_ERR] = {-EPROTO, "the peer's answer does not fit the request"},
	[IBV_WC_LOC_ACCESS_ERR] = {-EACCES, "the peer wrote to memory that is closed to it"},
	[IBV_WC_REM_INV_REQ_ERR] = {-EINVAL, "the peer refused it: its buffer is too short, its "
					     "device lacks the operation, or the two MTUs differ"},
	[IBV_WC_REM_ACCESS_ERR] = {-EACCES, "the peer does not know the memory key, so it has "
					    "closed the region"},
	[IBV_WC_REM_OP_ERR] = {-EREMOTEIO, "the peer's device failed while it served the request"},
	[IBV_WC_RETRY_EXC_ERR] = {-ETIMEDOUT, no_answer},
	[IBV_WC_RNR_RETRY_EXC_ERR] = {-ENOBUFS, "the peer posted no receive in time"},
	[IBV_WC_LOC_RDD_VIOL_ERR] = {-EIO, not_used},
	[IBV_WC_REM_INV_RD_REQ_ERR] = {-EIO, not_used},
	[IBV_WC_REM_ABORT_ERR] = {-ECONNABORTED, "the peer gave the operation up"},
	[IBV_WC_INV_EECN_ERR] = {-EIO, not_used},
	[IBV_WC_INV_EEC_STATE_ERR] = {-EIO, not_used},
	[IBV_WC_FATAL_ERR] = {-EIO, "the device has failed; see the kernel's log"},
	[IBV_WC_RESP_TIMEOUT_ERR] = {-ETIMEDOUT, no_answer},
	[IBV_WC_GENERAL_ERR] = {-EIO, "the device gives no reason; see the kernel's log"},
	[IBV_WC_TM_ERR] = {-EIO, not_used},
	[IBV_WC_TM_RNDV_INCOMPLETE] = {-EIO, not_used},
};

struct nt_verbs_cause nt_verbs_decode(enum ibv_wc_status status)
{
	return status < NT_COUNT(causes) && causes[status].words ? causes[status]
								 : causes[IBV_WC_GENERAL_ERR];
}
