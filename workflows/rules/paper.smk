# The papers' experiments. Each is a job of its own on each card, as is each varied parameter.

import shlex

from nictune.harness.paper import request
from nictune.harness.start_up import module_command

JOURNAL = REPRODUCTION.journal()
RUNS = list(REPRODUCTION.run_paths(JOURNAL))


def paper_step(*arguments):
    """A step's command. It speaks on standard output, apart from Snakemake's own log."""
    words = [*module_command("nictune.harness.paper.steps"), str(JOURNAL), *arguments]
    return shlex.join(words).replace("{", "{{").replace("}", "}}") + " 2>&1"


onstart:
    with exit_on_error():
        REPRODUCTION.claim(JOURNAL)


rule begin_reproduction:
    output:
        JOURNAL / request.REQUEST,
    shell:
        paper_step("begin", REPRODUCTION.request.model_dump_json())


rule run_experiment:
    input:
        JOURNAL / request.REQUEST,
    output:
        request.run_path(JOURNAL, "{paper}", "{experiment}", "{card}"),
    # On real nodes, one at a time.
    threads: 1 if REPRODUCTION.is_simulated else workflow.cores
    shell:
        paper_step("run") + " {wildcards.paper} {wildcards.experiment} {wildcards.card}"


rule vary_parameter:
    input:
        RUNS,
    output:
        request.variants_path(JOURNAL, "{paper}", "{parameter}"),
    shell:
        paper_step("vary") + " {wildcards.paper} {wildcards.parameter}"


rule judge_claims:
    input:
        JOURNAL / request.REQUEST,
        RUNS,
        list(REPRODUCTION.variants_paths(JOURNAL)),
    output:
        claims=request.CLAIMS,
        report=folder.REPORT,
        finished=touch(JOURNAL / folder.FINISHED),
    shell:
        paper_step("report")
