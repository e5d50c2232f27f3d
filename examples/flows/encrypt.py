"""The card encrypts for clients on the network."""

from encrypt_elements import check, encrypt, flow

from nictune.flow import NIC

flow.from_net >> check
check.broken >> flow.to_net
encrypt >> flow.to_net

flow.segment(NIC, flow.from_net, cores=8)
