"""A network sequencer. A message's first byte is its group, and it comes back with its number."""

from nictune.flow import NIC, Bytes, Flow

flow = Flow(
    """
struct client {
    uint64_t highest[256];
    struct {
        uint64_t above;
        uint8_t group;
    } requests[NT_LOAD_MAX_DEPTH];
};
"""
)
flow.fields(group="uint8_t", number="uint64_t", message=Bytes(1460))
flow.state("last", "uint64_t[256]", by="group")

parse = flow.element(
    "parse",
    """
    if (!pkt->request.len)
        drop();
    pkt->group = pkt->request.data[0];
    pkt->message = pkt->request;
""",
)
number = flow.element(
    "number",
    """
    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 5);
    pkt->number = ++(*last)[pkt->group];
""",
)
stamp = flow.element(
    "stamp",
    """
    uint64_t number = htobe64(pkt->number);

    memcpy(mempcpy(scratch, &number, sizeof(number)), pkt->message.data, pkt->message.len);
    nt_work(self->fabric, NT_WORK_COPY, pkt->message.len);
    pkt->answer = nt_bytes(scratch, sizeof(number) + pkt->message.len);
""",
    scratch=1468,
)

flow.from_net >> parse >> number >> stamp >> flow.to_net

# The cores share the counters under a lock, which they hold only within `number`.
flow.segment(NIC, flow.from_net, cores=8)

flow.load(
    state="struct client",
    request="""
    uint32_t len = NT_MIN(self->request_bytes, 1460);
    uint8_t group = nt_rng_below(&self->rng, 16);

    memset(data, group, len);
    state->requests[slot].group = group;
    state->requests[slot].above = state->highest[group];
    return len;
""",
    check="""
    uint64_t number = 0, *highest = &state->highest[state->requests[slot].group];

    memcpy(&number, answer, NT_MIN(len, sizeof(number)));
    if (len <= sizeof(number) || be64toh(number) <= state->requests[slot].above)
        return -EBADMSG;
    *highest = NT_MAX(*highest, be64toh(number));
""",
)
