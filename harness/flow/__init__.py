"""The dataflow language of `nictune.flow`, its compiler, and the search for its best design."""
