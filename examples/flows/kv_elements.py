"""A key-value store's elements, which kv_*.py connect and place. It speaks memcached over UDP."""

from nictune.flow import Bytes, Flow

flow = Flow(
    r"""
#include <apps/kv/protocol.h>
#include <apps/kv/table.h>

/* The gate deals with the first half of memcached's UDP header. This half says: one datagram. */
#define HEADER "\0\1\0\0"
#define HEADER_BYTES 4
#define ANSWER(text) nt_bytes(HEADER text, sizeof(HEADER text) - 1)
#define MAX_VALUE_BYTES 1024
""",
    udp_port=11211,
    task={
        "keys": 100_000,
        "key_bytes": 32,
        "value_bytes": 64,
        "skew_percent": 90,
        "set_percent": 10,
        "store_mib": 64,
    },
)
flow.fields(key=Bytes(250), value=Bytes(1024), flags="uint32_t")
flow.load(prepare="return kv_client_prepare(run, kv_sample_key_bytes(run), queues);")

flow.state(
    "table",
    "struct kv_table",
    by="key",
    init=r"""
    size_t bytes = nt_run_number(run, "store_mib", 4, 16384) * NT_MIB / parts / 64 * 64;
    void *memory = nt_run_alloc(run, NT_MEMORY_PLAIN, bytes);
    uint32_t keys = nt_run_number(run, "keys", 1, KV_SAMPLE_MAX_KEYS);
    uint32_t len = nt_run_number(run, "value_bytes", KV_SAMPLE_MIN_VALUE_BYTES, MAX_VALUE_BYTES);
    uint8_t key_len = kv_sample_key_bytes(run);
    char text[KV_MAX_KEY_BYTES];

    if (!memory)
        return -ENOMEM;
    kv_table_init(table, memory, bytes, run->nonce);
    for (uint32_t index = 0; index < keys; index++) {
        kv_sample_key(index, text, key_len);
        if (nt_flow_hash(nt_bytes(text, key_len)) % parts != part)
            continue;

        struct kv_key key = kv_table_key(table, text, key_len);

        kv_sample_value(index, 0, kv_item_value(kv_table_insert(table, &key, len, 0)), len);
    }
""",
)

parse = flow.element(
    "parse",
    r"""
    if (pkt->request.len < HEADER_BYTES)
        other();

    const char *text = (const char *)pkt->request.data + HEADER_BYTES;
    size_t len = pkt->request.len - HEADER_BYTES;
    struct kv_command command;
    const struct kv_header *header = &command.header;
    size_t used = kv_parse_command(text, len, false, &command);

    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 250);
    if (!used || header->status || header->options || header->exptime)
        other();
    if (header->verb == KV_GET && kv_parse_key(text + used, len - used, &command) > 0 &&
        header->options & KV_LAST_KEY) {
        pkt->key = nt_bytes(command.key, header->key_len);
        get();
    }
    if (header->verb != KV_SET || header->value_len > MAX_VALUE_BYTES ||
        used + header->value_len + 2 > len || memcmp(text + used + header->value_len, "\r\n", 2))
        other();
    pkt->key = nt_bytes(command.key, header->key_len);
    pkt->value = nt_bytes(text + used, header->value_len);
    pkt->flags = header->flags;
    set();
""",
    outputs=["get", "set", "other"],
)

lookup = flow.element(
    "lookup",
    r"""
    struct kv_key key = kv_table_key(table, (const char *)pkt->key.data, pkt->key.len);
    struct kv_item *item = kv_table_find(table, &key, 0);

    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 100);
    kv_table_touch(table, self->fabric);
    if (!item)
        absent();
    pkt->value = nt_bytes(kv_item_value(item), item->value_len);
    pkt->flags = item->flags;
    found();
""",
    outputs=["found", "absent"],
)

store = flow.element(
    "store",
    r"""
    struct kv_key key = kv_table_key(table, (const char *)pkt->key.data, pkt->key.len);
    struct kv_item *item = kv_table_insert(table, &key, pkt->value.len, 0);

    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 100);
    kv_table_touch(table, self->fabric);
    memcpy(kv_item_value(item), pkt->value.data, pkt->value.len);
    item->flags = pkt->flags;
""",
)

say_value = flow.element(
    "say_value",
    r"""
    char *at = mempcpy(scratch, HEADER "VALUE ", HEADER_BYTES + 6);

    at = stpcpy(mempcpy(at, pkt->key.data, pkt->key.len), " ");
    at = stpcpy(at + kv_format_number(at, pkt->flags), " ");
    at = stpcpy(at + kv_format_number(at, pkt->value.len), "\r\n");
    at = stpcpy(mempcpy(at, pkt->value.data, pkt->value.len), "\r\nEND\r\n");
    pkt->answer = nt_bytes(scratch, at - (char *)scratch);
    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 150);
""",
    scratch=1400,
)
say_end = flow.element("say_end", r'pkt->answer = ANSWER("END\r\n");')
say_stored = flow.element("say_stored", r'pkt->answer = ANSWER("STORED\r\n");')
say_error = flow.element("say_error", r'pkt->answer = ANSWER("ERROR\r\n");')

flow.from_net >> parse
parse.other >> say_error
answers = (say_value, say_end, say_stored, say_error)
for answer in answers:
    answer >> flow.to_net
