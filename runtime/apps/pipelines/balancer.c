/*
 * The layer 7 load balancer. Each HTTP/1 request goes to the next server that is up, also on a
 * connection that is kept alive. Requests that overlap go to one, which keeps their answers in
 * order.
 */
#include <stdio.h>

#include <http_parser.h>

#include "pipelines.h"

#define MAX_WAITING 64
#define LIFESPAN_NS (300 * NT_S) /* past the entry's patience with an idle connection */
#define EVENT_INSTRUCTIONS 600	 /* for a message's head, since the parser skips its body */

struct dialogue {
	http_parser requests, responses;
	/* A bit for each waiting request, oldest first. */
	uint64_t heads, connects, lasts;
	uint32_t turns;
	uint8_t peer, waiting;
	bool in_request, in_response;
	bool is_tunnel; /* once an upgrade or CONNECT is granted, nothing more is parsed */
	bool client_has_ended, is_last;
};

static int begin_message(http_parser *parser)
{
	struct dialogue *self = parser->data;

	*(parser == &self->requests ? &self->in_request : &self->in_response) = true;
	return 0;
}

static int count_request(http_parser *parser)
{
	struct dialogue *self = parser->data;

	if (self->waiting == MAX_WAITING)
		return -1;
	self->heads |= (uint64_t)(parser->method == HTTP_HEAD) << self->waiting;
	self->connects |= (uint64_t)(parser->method == HTTP_CONNECT) << self->waiting;
	self->lasts |= (uint64_t)!http_should_keep_alive(parser) << self->waiting++;
	return 0;
}

static int end_request(http_parser *parser)
{
	((struct dialogue *)parser->data)->in_request = false;
	return 0;
}

/* 1 tells the parser that no body follows, and 2 that no more HTTP does. */
static int judge_head(http_parser *parser)
{
	struct dialogue *self = parser->data;

	self->is_tunnel = parser->status_code == HTTP_STATUS_SWITCHING_PROTOCOLS ||
			  (self->connects & 1 && parser->status_code / 100 == 2);
	if (self->is_tunnel)
		return 2;
	return self->heads & 1 || parser->status_code == HTTP_STATUS_NO_CONTENT ||
	       parser->status_code == HTTP_STATUS_NOT_MODIFIED;
}

static int end_response(http_parser *parser)
{
	struct dialogue *self = parser->data;

	self->in_response = false;
	if (parser->status_code < HTTP_STATUS_OK || self->is_tunnel)
		return 0;
	self->waiting -= self->waiting > 0;
	self->is_last |= self->lasts & 1 || !http_should_keep_alive(parser);
	self->heads >>= 1;
	self->connects >>= 1;
	self->lasts >>= 1;
	return 0;
}

static const http_parser_settings request_hooks = {.on_message_begin = begin_message,
						   .on_headers_complete = count_request,
						   .on_message_complete = end_request};
static const http_parser_settings response_hooks = {.on_message_begin = begin_message,
						    .on_headers_complete = judge_head,
						    .on_message_complete = end_response};

/* Its own answer must not land in the middle of a server's. */
static void refuse(const struct dialogue *self, struct nt_parcel *parcel, enum http_status status)
{
	parcel->len = self->in_response
			      ? 0
			      : (uint32_t)sprintf((char *)parcel->data,
						  "HTTP/1.1 %d %s\r\nContent-Length: 0\r\n"
						  "Connection: close\r\n\r\n",
						  status, http_status_str(status));
	parcel->socket.to = NT_CLIENT_PEER;
	parcel->socket.closes = true;
}

/* If all are down, one is tried all the same. */
static void choose_peer(struct dialogue *self, const struct nt_socket_event *event)
{
	for (unsigned tries = 0; tries < event->peers; tries++) {
		self->peer = (uint8_t)((event->connection + self->turns++) % event->peers);
		if (!(event->peers_down >> self->peer & 1))
			return;
	}
}

static bool parse(struct dialogue *self, http_parser *parser, const http_parser_settings *hooks,
		  const struct nt_parcel *parcel)
{
	if (self->is_tunnel)
		return true;
	parser->data = self;
	size_t parsed = http_parser_execute(parser, hooks, (const char *)parcel->data, parcel->len);

	parser->data = NULL;
	/* It stops after a request to upgrade. If that is refused, what followed is unaccounted
	 * for. */
	if (parser == &self->requests && parsed < parcel->len && self->waiting)
		self->lasts |= UINT64_C(1) << (self->waiting - 1);
	return HTTP_PARSER_ERRNO(parser) == HPE_OK;
}

static void hear_client(struct dialogue *self, struct nt_parcel *parcel)
{
	struct nt_socket_event *event = &parcel->socket;

	if (event->is_end) {
		self->client_has_ended = true;
		event->closes = !self->waiting || self->in_request || self->is_tunnel;
		return;
	}
	if (!self->waiting && !self->in_request && !self->is_tunnel)
		choose_peer(self, event);
	event->to = self->peer;
	if (!parse(self, &self->requests, &request_hooks, parcel))
		refuse(self, parcel, HTTP_STATUS_BAD_REQUEST);
}

static void hear_server(struct dialogue *self, struct nt_parcel *parcel)
{
	struct nt_socket_event *event = &parcel->socket;

	/* A server may say goodbye on a connection that is not in use. */
	if (event->from != self->peer || !(self->waiting || self->in_request || self->is_tunnel)) {
		parcel->len = 0;
		return;
	}
	if (event->is_end && self->is_tunnel)
		event->closes = true;
	else if (event->is_end || !parse(self, &self->responses, &response_hooks, parcel))
		refuse(self, parcel, HTTP_STATUS_BAD_GATEWAY);
	else
		event->closes = self->is_last || (self->client_has_ended && !self->waiting);
}

static void on_socket(struct nt_replica *replica, struct nt_parcel *parcel, void *value)
{
	struct dialogue *self = value;

	nt_work(replica->fabric, NT_WORK_INSTRUCTIONS, EVENT_INSTRUCTIONS);
	if (!parcel->socket.number) {
		http_parser_init(&self->requests, HTTP_REQUEST);
		http_parser_init(&self->responses, HTTP_RESPONSE);
	}
	if (!parcel->socket.peers)
		refuse(self, parcel, HTTP_STATUS_BAD_GATEWAY);
	else
		(parcel->socket.from == NT_CLIENT_PEER ? hear_client : hear_server)(self, parcel);
}

/* Requests and their answers in turn, each of the load's size. */
static void sample(struct nt_parcel *parcel, unsigned flow)
{
	bool is_request = parcel->socket.number % 2 == 0;
	const char *first = is_request ? "POST / HTTP/1.1\r\nHost: a" : "HTTP/1.1 200 OK";
	size_t head_bytes = strlen(first) + strlen("\r\nContent-Length: 0000\r\n\r\n");
	char head[128];

	snprintf(head, sizeof(head), "%s\r\nContent-Length: %04zu\r\n\r\n", first,
		 parcel->len - head_bytes);
	memcpy(parcel->data, head, head_bytes);
	parcel->socket.from = is_request ? NT_CLIENT_PEER : 0;
}

static void count_connection(void *sum, const struct nt_state *state)
{
	++*(json_int_t *)sum;
}

static json_t *describe_count(const void *sum)
{
	return json_pack("{s:I}", "connections", *(const json_int_t *)sum);
}

int define_balancer(struct nt_run *run, struct nt_pipeline *out)
{
	out->stages[0] = (struct nt_stage){
		"balance", .on_socket = on_socket, .value_bytes = sizeof(struct dialogue),
		.lifespan_ns = LIFESPAN_NS,
		.computation = {sizeof(json_int_t), count_connection, describe_count}};
	out->sample = sample;
	return 0;
}
