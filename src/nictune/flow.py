"""Write an app once as a dataflow, and place its parts on the card or the host (docs/flows.md)."""

from nictune.harness.flow.language import CPU, NIC, Bytes, Flow, Queue

__all__ = ["CPU", "NIC", "Bytes", "Flow", "Queue"]
