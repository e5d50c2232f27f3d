"""The papers by name."""

from nictune.harness.paper.fairnic import FAIRNIC
from nictune.harness.paper.floem import FLOEM
from nictune.harness.paper.ipipe import IPIPE
from nictune.harness.paper.meili import MEILI_PAPER
from nictune.harness.paper.offpath import OFFPATH

PAPERS = {paper.name: paper for paper in (OFFPATH, IPIPE, FLOEM, FAIRNIC, MEILI_PAPER)}
