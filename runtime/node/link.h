/* A control connection: one JSON object a line, with a lease that any line renews. */
#ifndef NICTUNE_NODE_LINK_H
#define NICTUNE_NODE_LINK_H

#include <nictune/stream.h>

#define NT_LINK_BUFFER_BYTES (256 * NT_KIB) /* for the offers of a thousand connections */
#define NT_LINK_LEASE_NS (20 * NT_S)

struct nt_link {
	struct nt_fabric *fabric;
	int stream; /* negative when closed */
	uint64_t heard_ns, spoke_ns;
	size_t in_len, out_len;
	char in[NT_LINK_BUFFER_BYTES], out[NT_LINK_BUFFER_BYTES];
};

/* Takes the stream, and has `poller` wake for it. */
int nt_link_open(struct nt_link *link, struct nt_fabric *fabric, int stream, int poller);
void nt_link_close(struct nt_link *link);

/* Takes the reference. A link that is broken shows at the next receive. */
int nt_link_send(struct nt_link *link, json_t *message);

/*
 * Gives a new reference, and keeps the peer's lease alive. -EAGAIN: nothing yet. -ECONNRESET: the
 * peer is gone. -ETIMEDOUT: it is silent. -EPROTO: it sent nonsense.
 */
int nt_link_receive(struct nt_link *link, json_t **out);

/* A message's text member, or "". */
const char *nt_link_text(const json_t *message, const char *key);

#endif
