"""Analytics on the host alone."""

from analytics_elements import count, flow, receipt

from nictune.flow import CPU

flow.segment(CPU, flow.from_net, receipt, cores=5)
flow.segment(CPU, count)
