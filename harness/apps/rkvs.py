"""The disaggregated key-value store."""

from typing import Any

from nictune.harness.apps.app import App
from nictune.harness.apps.options import Options
from nictune.harness.case_studies import rkvs
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import Testbed
from nictune.harness.ycsb import read_ycsb


class Rkvs(App):
    name = "rkvs"
    needs_soc = False

    def __init__(self, options: Options):
        super().__init__(options)
        options.allow_only("rkvs", "seconds", "alternative", "workload")
        self.alternative = (options.alternative or rkvs.MIX).lower()
        rkvs.check_alternative(self.alternative)
        self.store = rkvs.Store(read_ycsb(options.workload)) if options.workload else rkvs.PAPER

    def task(self, testbed: Testbed) -> Task:
        options, store = self.options, self.store
        is_brief = testbed.simulated_card and not options.seconds
        window_us = store.simulated_window_us if is_brief else self.window_us(testbed)
        # The tuned mix is planned for gets, and would send every update through the soc.
        mix_suits = testbed.has_soc and (options.alternative or not store.workload.update_share)
        own = "a1" if self.alternative == rkvs.MIX and not mix_suits else self.alternative
        return rkvs.peak_task(testbed, own, store, window_us=window_us)

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        return rkvs.summary(outcome)
