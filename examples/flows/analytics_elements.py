"""The most frequent #tags of the last minute. A request has words, or is `?` for the ranking."""

from nictune.flow import Bytes, Flow

flow = Flow(
    r"""
#include <apps/analytics/analytics.h>
#include <apps/analytics/pattern.h>
#include <apps/analytics/window.h>

#define TOP 10
#define KEYS 4096
#define REQUESTS_PER_RANKING 1024

static const struct analytics_conf conf = {.pattern = "^#"};

struct counts {
    struct analytics_window window;
    uint64_t requests;
};
""",
    task={"size": 256},
)
flow.fields(words=Bytes(1469), top=Bytes(400), asks="bool", counted="uint16_t", dropped="uint16_t")
flow.load(
    prepare="""
    return nt_service_prepare(run, &(struct nt_service){.arg = &conf, .client = analytics_load});
"""
)

flow.state(
    "pattern",
    "struct analytics_pattern *",
    per_core=True,
    init="return analytics_pattern_open(run, conf.pattern, pattern);",
)
flow.state(
    "counts",
    "struct counts",
    object_bytes=2**21,
    init="return analytics_window_open(self, &counts->window, KEYS, 60 * NT_S, run->nonce);",
)
flow.state(
    "ranking",
    "struct analytics_ranking",
    object_bytes=4096,
    init="return analytics_ranking_open(self, ranking, 1, TOP);",
)

sift = flow.element(
    "sift",
    r"""
    const uint8_t *text = pkt->request.data;
    uint32_t len = pkt->request.len;
    uint8_t *at = scratch; /* each word that is kept, after its length */

    pkt->asks = len == 1 && text[0] == '?';
    pkt->counted = pkt->dropped = 0;
    for (uint32_t first = 0, end; first < len; first = end + 1) {
        for (end = first; end < len && text[end] > ' ';)
            end++;

        uint32_t size = end - first;

        if (size > ANALYTICS_MAX_KEY_BYTES) {
            pkt->dropped++;
        } else if (size && analytics_pattern_match(*pattern, text + first, size) > 0) {
            *at++ = size;
            at = mempcpy(at, text + first, size);
        }
    }
    nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 5 * len);
    pkt->words = nt_bytes(scratch, at - scratch);
    if (at == scratch && !pkt->asks)
        nothing();
    words();
""",
    outputs=["words", "nothing"],
    scratch=1469,
)

count = flow.element(
    "count",
    r"""
    const uint8_t *word = pkt->words.data, *end = word + pkt->words.len;

    analytics_window_slide(self, &counts->window);
    for (; word < end; word += 1 + word[0]) {
        struct analytics_key key = analytics_key_of(word + 1, word[0]);

        if (analytics_window_add(self, &counts->window, &key, 1))
            pkt->dropped++;
        else
            pkt->counted++;
    }
    if (!pkt->asks && ++counts->requests % REQUESTS_PER_RANKING)
        done();

    unsigned len = analytics_window_top(self, &counts->window, (void *)scratch, TOP);

    pkt->top = nt_bytes(scratch, len * sizeof(struct analytics_tally));
    news();
""",
    outputs=["done", "news"],
    scratch=400,
)

rank = flow.element(
    "rank",
    r"""
    struct analytics_tally top[TOP];

    memcpy(top, pkt->top.data, pkt->top.len);
    analytics_ranking_replace(self, ranking, 0, top, pkt->top.len / sizeof(*top));
    analytics_ranking_sort(self, ranking);
    if (!pkt->asks)
        done();

    const struct analytics_tally *ranks = analytics_ranking_read(self, ranking);

    pkt->answer =
        nt_bytes(scratch, analytics_write_ranking(self->fabric, scratch, ranks, ranking->len));
    answer();
""",
    outputs=["done", "answer"],
    scratch=1024,
)

receipt = flow.element(
    "receipt",
    """
    uint32_t len = analytics_write_receipt(self->fabric, scratch, pkt->counted, pkt->dropped);

    pkt->answer = nt_bytes(scratch, len);
""",
    scratch=32,
)

flow.from_net >> sift
sift.words >> count
count.news >> rank
rank.answer >> flow.to_net
for port in (sift.nothing, count.done, rank.done):
    port >> receipt
receipt >> flow.to_net
