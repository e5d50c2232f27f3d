import numpy as np
import pytest

from nictune.models.refine import bends

COARSE = [8 * 4**n for n in range(13)]


def measure(time_us, sizes, rng, noise=0.01, reps=3):
    return [time_us(size) * np.exp(rng.normal(0, noise, reps)) for size in sizes]


def refined(time_us, rounds, count=4):
    rng, sizes = np.random.default_rng(0), COARSE
    for _ in range(rounds):
        more = bends(sizes, measure(time_us, sizes, rng), count)
        assert len(more) <= count
        assert not set(more) & set(sizes)
        assert all(type(size) is int and COARSE[0] < size < COARSE[-1] for size in more)
        sizes = sorted(sizes + more)
    return np.array(sizes)


@pytest.mark.parametrize("at_bytes", [300_000, 9_000_000, 100_000_000])
def test_rounds_close_in_on_a_collapse(at_bytes):
    sizes = refined(lambda size: size * (2 if size > at_bytes else 1), rounds=4)
    assert sizes[sizes > at_bytes][0] / sizes[sizes <= at_bytes][-1] < 1.08
    assert not (sizes[sizes > 128] % 64).any()


@pytest.mark.parametrize("at_bytes", [700, 2048, 50_000])
def test_rounds_close_in_on_a_knee_and_then_stop(at_bytes):
    sizes = refined(lambda size: max(size, at_bytes), rounds=8)
    new = np.setdiff1d(sizes, COARSE)
    assert 0 < len(new) <= 16
    assert np.abs(np.log(new / at_bytes)).min() < np.log(1.25)
    assert np.abs(np.log(new / at_bytes)).max() < np.log(4)


@pytest.mark.parametrize(("noise", "reps"), [(0, 1), (0.02, 3), (0.2, 3), (0.2, 5), (0.1, 1)])
def test_a_straight_curve_needs_nothing(noise, reps):
    rng = np.random.default_rng(1)
    runs = [bends(COARSE, measure(np.sqrt, COARSE, rng, noise, reps), 8) for _ in range(100)]
    assert sum(map(bool, runs)) <= (15 if reps == 1 and noise else 3)


def test_sizes_without_a_result_are_passed_over():
    assert bends([64, 128], [[1], [9]], 4) == []
    found = bends([64, 256, 1024, 4096, 16384], [[1, 1], [1, 1], [], [1, 0], [9, 9]], 1)
    assert len(found) == 1
    assert found[0] != 1024
