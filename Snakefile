# snakemake tune | report [--config testbed=T card=NAME install=true out=DIR quick=true seed=N]

import sys

from nictune.harness import folder
from nictune.harness.errors import exit_on_error
from nictune.harness.workflow import Tune

with exit_on_error():
    TUNE = Tune.from_config(config)


workdir: TUNE.run.path


include: "workflows/rules/tune.smk"


onstart:
    with exit_on_error():
        TUNE.claim(any(job.name != "report" for job in workflow.dag.needrun_jobs()))


# Measure, fit, try, verify and report.
rule tune:
    default_target: True
    input:
        report=folder.REPORT,
        request=REQUEST,
    output:
        touch(TUNE.journal / folder.FINISHED),
    message:
        f"The report is {TUNE.run.path / folder.REPORT}".replace("{", "{{").replace("}", "}}")


# Write the report again from what the folder holds, without measuring.
rule report:
    shell:
        "{sys.executable:q} -P -m nictune.harness.cli report ."
