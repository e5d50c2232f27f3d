import pytest
import synthetic_rdma as rdma
from synthetic_rdma import KIB, MIB, table

from nictune.models.fit import fit_models
from nictune.models.settings import DEFAULTS
from nictune.models.tuner import evidence, propose


def changes(*groups, **options):
    settings = propose(fit_models(table([p for group in groups for p in group], **options)))
    return {name: one.value for name, one in settings.items() if one.value != DEFAULTS[name]}


def test_the_tuner_finds_the_cards_settings_from_the_evidence_alone():
    points = rdma.card(["client-host", "soc-host"])
    rows = table(rdma.counting(points, lost=lambda one: one.get("range") == 64), reps=3)
    settings = propose(fit_models(rows))
    assert {n: one.value for n, one in settings.items() if one.value != DEFAULTS[n]} == {
        "doorbell_batch.client": 4,
        "doorbell_batch.soc": 16,
        "min_range_bytes.soc": 256 * KIB,
        "dma_min_bytes.soc-host.dma_read": 8 * KIB,
        "rdma_min_bytes.soc-host.dma_read": 2 * MIB,
    }
    flagged = {name for name, one in settings.items() if one.disturbed}
    assert flagged == {"min_range_bytes.host", "min_range_bytes.soc"}
    assert all(one.reason.endswith(".") and ". " not in one.reason for one in settings.values())
    assert propose(fit_models(evidence(rows))) == settings


@pytest.mark.parametrize(
    ("reads", "writes", "expected"),
    [
        (lambda n: min(n, 16), lambda n: min(n, 32), {}),
        (lambda n: n, lambda n: min(n, 32), {"rdma.depth": 256}),
        (lambda n: min(n, 8) / (1 + (n > 64)), lambda n: min(n, 32), {"rdma.depth": 32}),
        (lambda n: min(n, 8) / (1 + (n > 64)), lambda n: min(n, 128), {}),
    ],
)
def test_one_depth_must_serve_every_sweep(reads, writes, expected):
    sweeps = rdma.depth("soc-host", "read", reads), rdma.depth("soc-host", "write", writes)
    assert changes(*sweeps) == expected


def test_a_range_that_is_never_wide_enough_stops_at_the_settings_limit():
    sweep = rdma.skew("client-soc", "read", lambda span: span**0.2)
    assert changes(sweep) == {"min_range_bytes.soc": 16 * MIB}


def by_rdma(size):
    return min(size * 0.08, 180)


@pytest.mark.parametrize(
    ("factor_of", "expected"),
    [
        (lambda size: 0.6, {"dma_min": None}),
        (lambda size: 1.5, {"dma_min": 0}),
        (lambda size: 1.5 if size <= 256 else 0.6, {"dma_min": 0, "rdma_min": KIB}),
        (lambda size: 1.5 if size >= MIB else 0.5, {"dma_min": MIB, "chunk": MIB}),
    ],
)
def test_the_engine_gets_the_sizes_at_which_it_beats_rdma(factor_of, expected):
    found = changes(
        rdma.curve("soc-host", "write"),
        rdma.curve("soc-host", "write", 40, 400, threads=8),
        rdma.large("soc-host", "write"),
        rdma.dma("dma_write", lambda size: by_rdma(size) * factor_of(size)),
    )
    found = {name.partition("_bytes")[0]: value for name, value in found.items()}
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        # The crossing lies somewhere between two measured sizes.
        assert found[name] in ((value, value // 2) if value else (value,))


def test_without_an_engine_the_chunk_follows_rdma_and_stays_below_its_collapse():
    points = [
        rdma.point("rdma", "soc-host", "read", size, {"gbps": by_rdma(size) / (1 + (size > 4096))})
        for size in rdma.SIZES
    ]
    assert changes(points) == {"chunk_bytes.soc-host.dma_read": 4096}


@pytest.mark.parametrize(("noise", "reps"), [(0.03, 3), (0.15, 5)])
def test_noise_alone_changes_no_setting(noise, reps):
    points = [
        *(p for path in ("client-host", "soc-host") for p in rdma.doorbell(path, lambda n: 9)),
        *(p for op in ("read", "write") for p in rdma.depth("soc-host", op, lambda n: 9)),
        *(p for op in ("read", "write") for p in rdma.skew("client-soc", op, lambda span: 9)),
        *rdma.curve("soc-host", "read"),
        *rdma.large("soc-host", "read"),
        *rdma.dma("dma_read", by_rdma),
    ]
    assert [changes(points, noise=noise, reps=reps, seed=seed) for seed in range(8)] == [{}] * 8
