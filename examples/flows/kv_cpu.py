"""The key-value store on the host alone."""

from kv_elements import answers, flow, lookup, parse, say_end, say_stored, say_value, store

from nictune.flow import CPU

parse.get >> lookup
lookup.found >> say_value
lookup.absent >> say_end
parse.set >> store >> say_stored

flow.segment(CPU, flow.from_net, *answers, cores=4)
