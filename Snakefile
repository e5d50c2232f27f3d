# snakemake tune | report | reproduce-paper
#     [--config testbed=T card=NAME install=true out=DIR quick=true seed=N paper=NAME sensitivity=true]

import os
import sys

from nictune.harness import folder
from nictune.harness.errors import exit_on_error
from nictune.harness.workflow import Tune

# The target decides the folder and the defaults, but Snakemake tells a Snakefile of no targets.
if "reproduce-paper" in sys.argv:
    from nictune.harness.paper.reproduction import Reproduction

    with exit_on_error():
        REPRODUCTION = Reproduction.from_config(config)

    workdir: REPRODUCTION.run.path

    include: "workflows/rules/paper.smk"

else:
    with exit_on_error():
        TUNE = Tune.from_config(config)

    workdir: TUNE.run.path

    include: "workflows/rules/tune.smk"


# Run the papers' experiments, and judge their claims.
rule:
    name:
        "reproduce-paper"
    input:
        lambda _: rules.judge_claims.output,
    message:
        f"The report is {os.getcwd()}/{folder.REPORT}".replace("{", "{{").replace("}", "}}")
