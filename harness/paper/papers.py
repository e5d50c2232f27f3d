"""The papers that have experiments. The claims of any other are not run."""

from nictune.harness.paper.fairnic import FAIRNIC
from nictune.harness.paper.floem import FLOEM
from nictune.harness.paper.ipipe import IPIPE
from nictune.harness.paper.offpath import OFFPATH

PAPERS = {paper.name: paper for paper in (OFFPATH, IPIPE, FLOEM, FAIRNIC)}
