"""rkvs on real verbs, where threads really race."""

from guests import guest_testbed, run_in_guest

from nictune.harness.case_studies import rkvs
from nictune.harness.ycsb import Ycsb


def test_every_alternative_gives_right_answers(guest):
    testbed = guest_testbed(guest, clients=2)
    shape = {"threads": 1, "depth": 8, "batch": 2, "window_us": 20_000}
    reads, updates = (rkvs.Store(Ycsb(200, 100, share), cached_share=0.25) for share in (0, 0.3))
    tasks = [rkvs.peak_task(testbed, name, reads, 1, **shape) for name in rkvs.SINGLE]
    tasks += [rkvs.peak_task(testbed, "a5", reads, 1, **shape, datagrams=True)]
    tasks += [rkvs.peak_task(testbed, name, updates, 2, **shape) for name in ("a1", "a4+a5")]
    outcomes = run_in_guest(guest, testbed, rkvs.PROGRAM, tasks)
    single, (on_host, combined) = dict(zip(rkvs.SINGLE, outcomes, strict=False)), outcomes[-2:]

    for name, outcome in single.items():
        assert rkvs.total(outcome, f"gets_{name}") == rkvs.total(outcome, "answers") > 0
    # The guest has no DMA engine.
    assert single["a3"].metrics["soc"]["dma_rdma_ops"] == rkvs.total(single["a3"], "answers")
    for name in ("a5", "a5_read"):
        assert 0 < rkvs.total(single[name], "misses") == rkvs.total(single[name], "host_reads")
        assert rkvs.total(single[name], "hits") > 0
    assert on_host.metrics["host"]["requests"] >= rkvs.total(on_host, "updates") > 0
    assert combined.metrics["client"]["gets_a5"] > 0
    assert combined.metrics["client2"]["gets_a4"] > 0
    assert combined.metrics["soc"]["dma_rdma_ops"] >= rkvs.total(combined, "updates") > 0
    assert rkvs.total(outcomes[len(single)], "hits") > 0
