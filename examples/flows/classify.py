"""Tells heavy flows from light ones, by a count-min sketch. A request is an Ethernet frame."""

from nictune.flow import CPU, NIC, Flow

flow = Flow(
    r"""
#include <apps/capture/frame.h>
#include <nictune/sketch.h>

#define HEAVY_PACKETS 100
#define FLOWS 65536

struct verdict {
    uint32_t packets, is_heavy;
};

struct client {
    uint32_t answered[FLOWS];
    struct {
        uint32_t flow, least;
    } requests[NT_LOAD_MAX_DEPTH];
};
"""
)
flow.state("sketch", "struct nt_sketch")

parse = flow.element(
    "parse",
    """
    struct frame frame = {.data = pkt->request.data, .len = pkt->request.len};

    frame.wire_bytes = frame.len;
    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 120);
    if (frame_read_ip(&frame) || frame_read_protocol(&frame) || frame_read_ports(&frame)) {
        pkt->answer = nt_bytes("ERROR", 5);
        other();
    }

    const struct flow *tuple = &frame.flow;
    uint8_t *end = mempcpy(scratch, tuple->addresses, sizeof(tuple->addresses));

    end = mempcpy(end, tuple->ports, sizeof(tuple->ports));
    *end++ = tuple->protocol;
    ip(nt_flow_hash(nt_bytes(scratch, end - scratch)));
""",
    outputs={"ip": "uint64_t", "other": []},
    scratch=64,
)

count = flow.element(
    "count",
    """
    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, NT_SKETCH_INSTRUCTIONS);
    nt_touch(self->fabric, sizeof(*sketch), 1);
    out(nt_sketch_count(sketch, hash));
""",
    takes={"hash": "uint64_t"},
    outputs={"out": "uint32_t"},
)

judge = flow.element(
    "judge",
    """
    struct verdict verdict = {packets, packets >= HEAVY_PACKETS};

    pkt->answer = nt_bytes(memcpy(scratch, &verdict, sizeof(verdict)), sizeof(verdict));
""",
    takes={"packets": "uint32_t"},
    scratch=8,
)

flow.from_net >> parse
parse.ip >> count >> judge >> flow.to_net
parse.other >> flow.to_net

flow.segment(NIC, flow.from_net, judge, cores=7)
flow.segment(CPU, count)

flow.load(
    state="struct client",
    request="""
    uint32_t number = nt_rng_below(&self->rng, 1U << nt_rng_below(&self->rng, 17));
    uint32_t len = NT_MAX(self->request_bytes, 60);
    struct flow tuple = {IPPROTO_UDP, 4, true, {number, 53}, {{10, 0, 0, 1}, {10, 0, 0, 2}}};

    frame_build(memset(data, 0, len), &tuple, len);
    state->requests[slot].flow = number;
    state->requests[slot].least = state->answered[number] + 1;
    return len;
""",
    check="""
    struct verdict verdict = {0};

    memcpy(&verdict, answer, NT_MIN(len, sizeof(verdict)));
    state->answered[state->requests[slot].flow]++;
    if (len != sizeof(verdict) || verdict.packets < state->requests[slot].least)
        return -EBADMSG;
""",
)
