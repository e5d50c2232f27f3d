# The chain of a tune. Each step reads only the files before it.

import shlex

from nictune.harness.start_up import module_command

REQUEST = TUNE.journal / folder.REQUEST


def step(name):
    """A step's command. It speaks on standard output, apart from Snakemake's own log."""
    words = [*module_command("nictune.harness.steps"), name]
    words += [str(TUNE.journal), TUNE.request.model_dump_json()]
    return shlex.join(words).replace("{", "{{").replace("}", "}}") + " 2>&1"


# A new tune has a new journal, so this runs, and moves the last tune's results out of the way.
rule begin_tune:
    output:
        REQUEST,
    shell:
        step("begin")


rule measure_testbed:
    input:
        REQUEST,
    output:
        measurements=folder.MEASUREMENTS,
        testbed=folder.TESTBED,
    shell:
        step("measure")


rule try_settings:
    input:
        folder.MEASUREMENTS,
    output:
        folder.TRIALS,
    shell:
        step("trials")


rule fit_models:
    input:
        measurements=folder.MEASUREMENTS,
        trials=folder.TRIALS,
    output:
        models=folder.MODELS,
        tuning=folder.TUNING,
    shell:
        step("fit")


rule verify_settings:
    input:
        tuning=folder.TUNING,
        trials=folder.TRIALS,
    output:
        folder.VERIFICATION,
    shell:
        step("verify")


# After the verification, since both measure.
rule audit_settings:
    input:
        folder.VERIFICATION,
    output:
        folder.AUDIT,
    shell:
        step("audit")


rule write_report:
    input:
        [folder.AUDIT] * TUNE.request.audit,
        verification=folder.VERIFICATION,
        testbed=folder.TESTBED,
    output:
        folder.REPORT,
    shell:
        step("report")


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
