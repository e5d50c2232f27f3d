#include <stdio.h>
#include <string.h>

#include "hop.h"

static int post_receive(struct hop *hop, struct nt_op *receive)
{
	struct nt_queue *queue = &hop->conn->receives;
	int err = nt_queue_enqueue(queue, receive);

	if (err)
		return nt_fail(&hop->line.fabric->error, err, "%s refused a receive",
			       queue->driver);
	queue->submit(queue);
	return 0;
}

int hop_open(struct hop *hop, struct nt_run *run, const struct chain *chain, struct hop_conf conf)
{
	char name[48] = "";
	struct nt_conn_conf conn = nt_run_conn_conf(run, name, conf.peer, conf.accepts);

	snprintf(name, sizeof(name), "hop%d.%u.%u", conf.kind, conf.writer, conf.backup);
	/* No more notes than slots are ever on their way. */
	conn.receives = conf.accepts || conf.kind == HOP_OFFLOAD ? chain->slots.count : 0;
	hop->outbox = nt_run_alloc(run, NT_MEMORY_DEVICE,
				   (LINE_DEPTH + conn.receives) * sizeof(struct note));

	int err = hop->outbox ? nt_run_conn(run, &conn, &hop->conn) : -ENOMEM;

	if (err)
		return err;
	hop->line.fabric = run->fabric;
	hop->line.queue = &hop->conn->requests;
	for (unsigned i = 0; !err && i < conn.receives; i++) {
		hop->receives[i] = (struct nt_op){.code = NT_OP_RECEIVE,
						  .len = sizeof(struct note),
						  .dst = (uint8_t *)&hop->outbox[LINE_DEPTH + i]};
		err = post_receive(hop, &hop->receives[i]);
	}
	return err;
}

uint64_t hop_write(struct hop *hop, const void *data, uint32_t len, const struct nt_region *region,
		   uint64_t offset)
{
	return line_push(&hop->line, &(struct nt_op){.code = NT_OP_WRITE,
						     .len = len,
						     .src = data,
						     .region = region,
						     .offset = offset});
}

void hop_send(struct hop *hop, const struct note *note)
{
	struct note *kept = &hop->outbox[hop->line.pushed % LINE_DEPTH];

	*kept = *note;
	line_push(&hop->line, &(struct nt_op){.code = NT_OP_SEND,
					      .len = sizeof(*kept),
					      .src = (const uint8_t *)kept});
}

int hop_receive(struct hop *hop, struct note *out)
{
	struct nt_op *receive;

	if (!hop->conn || !hop->conn->receives.poll(&hop->conn->receives, &receive, 1))
		return 0;
	if (receive->status)
		return nt_fail(&hop->line.fabric->error, receive->status, "a receive failed: %s",
			       strerror(-receive->status));
	if (receive->produced != sizeof(*out))
		return nt_fail(&hop->line.fabric->error, -EBADMSG, "a note has the wrong length");
	memcpy(out, receive->dst, sizeof(*out));

	int err = post_receive(hop, receive);

	return err ? err : 1;
}
