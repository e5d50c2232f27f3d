"""DPDK's software engines, through our accelerator API and through DPDK's own benchmarks."""

import platform
import random
from functools import partial

from nictune.harness.bench.pairs import Sides
from nictune.harness.bench.peers import peer
from nictune.harness.bench.rig import Rig
from nictune.harness.errors import NictuneError
from nictune.harness.testbeds.local import COMPRESSOR

# Debian builds Intel's ciphers for x86 alone.
CIPHERS = (
    "crypto_openssl",
    *("crypto_aesni_gcm", "crypto_aesni_mb") * (platform.machine() == "x86_64"),
)
BURSTS = (8, 32)
CIPHER_BYTES, CIPHER_PIECES = 1024, 32
TEXT_BYTES, TEXT_PIECES = 32768, 32
# About what one core does in a microsecond, so that the peers run as long as we do.
CIPHER_OPS_PER_US, TEXTS_PER_US = 4, 4e-4


def _write_input(rig: Rig) -> None:
    """Lines of a log, which deflate to about a third."""
    rng = random.Random(1)
    lines = (
        f"10.0.{rng.randrange(256)}.{rng.randrange(256)} GET /items/{rng.randrange(10**5)} "
        f"{rng.choice((200, 200, 304, 404))} {rng.randrange(9999)} agent/{rng.randrange(9)}.0\n"
        for _ in range(TEXT_BYTES * TEXT_PIECES // 32)
    )
    (rig.folder / "input").write_text("".join(lines)[: TEXT_BYTES * TEXT_PIECES])


def _our_gbps(rig: Rig, op: str, shape: tuple[int, int], device: str, burst: int) -> float:
    size, pieces = shape
    settings = {f"accel.{op}.batch": burst, f"accel.{op}.min_bytes": 0}
    task = {"part": "engine", "op": op, "size": size, "pieces": pieces, "settings": settings}
    node = rig.node("bench", task, [rig.subject_cpu], vdevs=[device])
    if (found := rig.metrics_from(node, rig.run(node)))[f"{op}_core_ops"]:
        raise NictuneError(f"DPDK has no {device}")
    return 8e-3 * size * found["mops"]


def crypto(rig: Rig) -> Sides:
    def theirs(device: str, burst: int) -> float:
        words = [*rig.eal(device), "--devtype", device, "--ptest", "throughput"]
        words += ["--optype", "aead", "--aead-algo", "aes-gcm", "--aead-op", "encrypt"]
        words += ["--aead-key-sz=16", "--aead-iv-sz=12", "--aead-aad-sz=0", "--digest-sz=16"]
        words += [f"--buffer-sz={CIPHER_BYTES}", f"--burst-sz={burst}", "--pool-sz=1024"]
        words += [f"--total-ops={CIPHER_OPS_PER_US * rig.window_us}", "--silent", "--csv-friendly"]
        # Its rate is the next to last of a row's figures.
        program = peer("dpdk-test-crypto-perf", words, rig.cpus)
        return rig.figure(program, r"^\d+,.*,([\d.]+),[\d.]+$")

    _write_input(rig)
    ours = partial(_our_gbps, rig, "aes_gcm", (CIPHER_BYTES, CIPHER_PIECES))
    settings = {f"{one}, bursts of {burst}": (one, burst) for one in CIPHERS for burst in BURSTS}
    return (
        {words: partial(ours, *own) for words, own in settings.items()},
        {words: partial(theirs, *own) for words, own in settings.items()},
    )


def compress(rig: Rig) -> Sides:
    def theirs(burst: int) -> float:
        words = [*rig.eal(COMPRESSOR), "--driver-name", COMPRESSOR]
        words += ["--input-file", "input", "--operation", "comp_and_decomp", "--compress-level=1"]
        words += ["--huffman-enc=dynamic", f"--seg-sz={TEXT_BYTES}", "--max-num-sgl-segs=1"]
        words += [f"--burst-sz={burst}", f"--num-iter={int(TEXTS_PER_US * rig.window_us)}"]
        # Its row has the level, two sizes, and the rates of compression and decompression.
        program = peer("dpdk-test-compress-perf", words, rig.cpus)
        return rig.figure(program, r"^\s+\d+\s+1\s+\d+\s+[\d.]+\s+([\d.]+)\s+[\d.]+$")

    _write_input(rig)
    ours = partial(_our_gbps, rig, "deflate", (TEXT_BYTES, TEXT_PIECES), COMPRESSOR)
    return (
        {f"bursts of {burst}": partial(ours, burst) for burst in BURSTS},
        {f"bursts of {burst}": partial(theirs, burst) for burst in BURSTS},
    )
