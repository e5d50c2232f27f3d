"""The second offload: the card sifts, and only the words that match reach the host."""

from analytics_elements import count, flow, receipt

from nictune.flow import CPU, NIC

flow.segment(NIC, flow.from_net, receipt, cores=11)
flow.segment(CPU, count)
