/* The IPComp gateway (RFC 3173, with DEFLATE as in RFC 2394). What would not shrink stays as it is.
 */
#include "pipelines.h"

#define IPCOMP_BYTES 4
#define CPI_DEFLATE 2
#define MIN_PAYLOAD_BYTES 90 /* RFC 2394's threshold */

/* Options and extension headers would have to be sorted into those that stay clear. */
static void choose(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct frame frame;

	if (read_frame(self->fabric, parcel, &frame) || frame.is_fragment ||
	    frame.ip_end > frame.len)
		return;

	uint32_t header_bytes = frame.flow.version == 4 ? FRAME_IPV4_BYTES : FRAME_IPV6_BYTES;
	uint32_t len = frame.ip_end - frame.payload_offset;

	if (frame.payload_offset == frame.ip_offset + header_bytes && len >= MIN_PAYLOAD_BYTES &&
	    frame.flow.protocol != IPPROTO_COMP && frame.flow.protocol != IPPROTO_ESP &&
	    !parcel->missing_bytes)
		*span_in(parcel) = (struct span){frame.payload_offset, len};
}

static void compress(struct nt_replica *self, struct nt_parcel *parcel)
{
	if (span_in(parcel)->len)
		nt_compress(self, parcel->data + span_in(parcel)->offset, span_in(parcel)->len);
}

static unsigned wrap(struct nt_replica *self, struct nt_parcel *parcel,
		     const struct nt_result *result)
{
	struct span span = *span_in(parcel);
	uint32_t len = IPCOMP_BYTES + result->len;
	struct frame frame;

	if (result->status || len >= span.len || read_frame(self->fabric, parcel, &frame))
		return NT_PASS;

	uint8_t *ip = parcel->data + frame.ip_offset;
	bool is_ipv4 = frame.flow.version == 4;

	memcpy(mempcpy(parcel->data + span.offset,
		       (uint8_t[]){frame.flow.protocol, 0, 0, CPI_DEFLATE}, IPCOMP_BYTES),
	       result->data, result->len);
	nt_work(self->fabric, NT_WORK_COPY, result->len);
	ip[is_ipv4 ? 9 : 6] = IPPROTO_COMP;
	store_be16(ip + (is_ipv4 ? 2 : 4), is_ipv4 ? FRAME_IPV4_BYTES + len : len);
	if (is_ipv4)
		frame_set_ipv4_checksum(ip);
	parcel->len = span.offset + len;
	parcel->remark = COMPRESSED;
	return NT_PASS;
}

int define_ipcomp(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"choose", .transform = choose},
			   {"compress", .transform = compress, .on_result = wrap,
			    .engine = NT_OP_DEFLATE}},
		.verdicts = {[COMPRESSED] = "compressed"},
	};
	return 0;
}
