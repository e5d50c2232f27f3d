"""As kv_steered.py, with a cache on the card."""

from kv_elements import answers, flow, lookup, parse, say_end, say_stored, say_value, store

from nictune.flow import CPU, NIC, Queue

cache = flow.cache(key="key", value=["value", "flags"], policy="write-through")
queue = Queue(channels=2, by="key")
parse.get >> cache.get_start >> queue[0] >> lookup
lookup.found >> cache.get_end >> say_value
lookup.absent >> say_end
parse.set >> cache.set_start >> queue[1] >> store >> cache.set_end >> say_stored

flow.segment(NIC, flow.from_net, *answers, cores=9)
flow.segment(NIC, cache, cores=3, by="key")
flow.segment(CPU, lookup, store, cores=4)
