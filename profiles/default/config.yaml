---
# A tune is one chain, but the papers' simulations run side by side.
cores: all
scheduler: greedy
# A step that was cut off continues from its journal, and nothing but a newer input repeats one.
rerun-incomplete: true
rerun-triggers: mtime
# The tune holds a lock of its own, which a killed process cannot leave behind.
nolock: true
