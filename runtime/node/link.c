#include <string.h>

#include "link.h"

#define HEARTBEAT_NS NT_S

int nt_link_open(struct nt_link *link, struct nt_fabric *fabric, int stream, int poller)
{
	link->fabric = fabric;
	link->stream = stream;
	link->heard_ns = link->spoke_ns = nt_now_ns(fabric);
	link->in_len = link->out_len = 0;
	return nt_poller_watch(fabric, poller, stream, 0);
}

void nt_link_close(struct nt_link *link)
{
	if (link->fabric)
		nt_stream_close(link->fabric, link->stream);
	link->stream = -1;
}

static void flush(struct nt_link *link)
{
	ssize_t count = nt_stream_write(link->fabric, link->stream, link->out, link->out_len);

	if (count > 0) {
		link->out_len -= (size_t)count;
		memmove(link->out, link->out + count, link->out_len);
		link->spoke_ns = nt_now_ns(link->fabric);
	}
}

int nt_link_send(struct nt_link *link, json_t *message)
{
	size_t room = sizeof(link->out) - link->out_len;
	size_t len = json_dumpb(message, link->out + link->out_len, room, JSON_COMPACT);

	json_decref(message);
	if (len == 0 || len >= room)
		return nt_fail(&link->fabric->error, -EMSGSIZE, "a control message is too long");
	link->out_len += len;
	link->out[link->out_len++] = '\n';
	flush(link);
	return 0;
}

/* An empty line is a heartbeat. */
static int take_line(struct nt_link *link, json_t **out)
{
	for (char *end; (end = memchr(link->in, '\n', link->in_len));) {
		size_t len = (size_t)(end - link->in);

		*out = len ? json_loadb(link->in, len, 0, NULL) : NULL;
		link->in_len -= len + 1;
		memmove(link->in, end + 1, link->in_len);
		if (len)
			return *out ? 0 : -EPROTO;
	}
	return link->in_len == sizeof(link->in) ? -EPROTO : -EAGAIN;
}

int nt_link_receive(struct nt_link *link, json_t **out)
{
	uint64_t now_ns = nt_now_ns(link->fabric);
	int err = take_line(link, out);

	if (!link->out_len && now_ns - link->spoke_ns > HEARTBEAT_NS)
		link->out[link->out_len++] = '\n';
	if (link->out_len)
		flush(link);
	if (err != -EAGAIN)
		return err;

	ssize_t count = nt_stream_read(link->fabric, link->stream, link->in + link->in_len,
				       sizeof(link->in) - link->in_len);

	if (count == -EAGAIN)
		return now_ns - link->heard_ns > NT_LINK_LEASE_NS ? -ETIMEDOUT : -EAGAIN;
	if (count <= 0)
		return -ECONNRESET;
	link->heard_ns = now_ns;
	link->in_len += (size_t)count;
	return take_line(link, out);
}

const char *nt_link_text(const json_t *message, const char *key)
{
	const char *text = json_string_value(json_object_get(message, key));

	return text ? text : "";
}
