"""The first offload: the card counts and ranks what the host has sifted."""

from analytics_elements import count, flow, receipt, sift

from nictune.flow import CPU, NIC

flow.segment(NIC, flow.from_net, receipt, cores=10)
flow.segment(CPU, sift, cores=5)
flow.segment(NIC, count)
