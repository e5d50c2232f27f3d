"""The card speaks the protocol, and the host's cores share the table."""

from kv_elements import answers, flow, lookup, parse, say_end, say_stored, say_value, store

from nictune.flow import CPU, NIC, Queue

queue = Queue(channels=2)
parse.get >> queue[0] >> lookup
lookup.found >> say_value
lookup.absent >> say_end
parse.set >> queue[1] >> store >> say_stored

flow.segment(NIC, flow.from_net, *answers, cores=11)
flow.segment(CPU, lookup, store, cores=4)
