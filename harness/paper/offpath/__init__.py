"""Characterizing Off-path SmartNIC for Accelerating Distributed Systems (OSDI 2023)."""

from nictune.harness.paper.offpath import (
    formulas,
    notes,
    path_claims,
    path_figures,
    paths,
    replication,
    store,
)
from nictune.harness.paper.paper import Paper

OFFPATH = Paper(
    name="offpath",
    title="Characterizing Off-path SmartNIC for Accelerating Distributed Systems (OSDI 2023)",
    cards=(paths.SNIC, paths.RNIC),
    setup={"clients.count": 11},
    method=notes.METHOD,
    experiments=(*paths.EXPERIMENTS, replication.EXPERIMENT, store.EXPERIMENT),
    readings=path_claims.READINGS | formulas.READINGS | replication.READINGS | store.READINGS,
    misses=notes.MISSES,
    figures=lambda e: [*path_figures.figures(e), *replication.figures(e), *store.figures(e)],
    tables=path_figures.tables,
)
