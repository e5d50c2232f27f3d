"""The memcached-compatible cache."""

from nictune.harness import workloads
from nictune.harness.apps.app import App
from nictune.harness.apps.options import Options
from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed


class Kv(App):
    name = "kv"

    def __init__(self, options: Options):
        super().__init__(options)
        if options.listen:
            options.allow_only("kv --listen", "listen", "memory_mib", "host_only")
        else:
            options.allow_only("kv", "seconds", "rate", "memory_mib", "host_only")

    def task(self, testbed: Testbed) -> Task:
        options = self.options
        workload = workloads.kv_open_loop(options.rate) if options.rate else workloads.KV_PEAK
        serving = {"listen": options.listen, "hot_kib": workloads.KV_HOT_KIB, "timeout_s": 0}
        return workload.task(
            testbed,
            self.window_us(testbed),
            store_mib=options.memory_mib or workloads.KV_STORE_MIB,
            host_only=options.host_only,
            **(serving if options.listen else {}),
        )
