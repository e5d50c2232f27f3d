"""What the report says of the set-up, and of each claim that the shipped cards miss."""

METHOD = (
    "Latency is that of one request at a time from one client. Peak rates come from every core of "
    "every client, and between host and soc from every core of the requester. Sends are datagrams "
    "that all of the responder's cores echo. Small requests have 16, 64 and 256 B, and addresses "
    "span 4 MiB, where the paper's span 10 GB. A claim that covers several points is judged by "
    "their median.",
    "A simulation has the paper's 11 clients and 24 host cores, and almost no noise. Its clients "
    "have 4 cores for the probes and 12 for gets, and its network has RoCE's headers, where the "
    "paper's is InfiniBand. The case studies are nictune's own apps, in place of LineFS and "
    "DrTM-KV. The two backups are servers like the host, and gets are sent as datagrams.",
    "The simulator's mechanisms were written with the paper's results known. No parameter comes "
    "from a prediction, but several mechanisms were chosen because they give the paper's "
    "effects: a NIC's cores wait for PCIe, and spend half as long on a datagram; the soc's DRAM is "
    "faster over a wide range than over 48 KB; its cores wait for their doorbells; the DMA engine "
    "overlaps its requests; and a writer's core pays for its digest. So the rates of small "
    "requests, doorbells, replication and gets are weaker evidence than a blind prediction.",
)

MISSES = {
    "offpath.send-tax": (
        "An echo passes the switch twice, which at 300 ns each would be 9 % only of an echo of "
        "6.7 us. Likely, the paper's echo has much more software in it than the probe's."
    ),
    "offpath.soc-send-lat": (
        "The soc is 400 ns nearer to the NIC, there and back, and its cost for a message comes "
        "from its rate in batches. Likely, a lone message costs it far more: it has no DDIO, and "
        "nothing then hides its cache misses."
    ),
    "offpath.doorbell-host": (
        "The host's 24 cores reach its posting limit either way, and the simulated limit is the "
        "same whether the NIC gets a request with its doorbell or must fetch it."
    ),
    "offpath.both-targets": (
        "The paper suspects that the NIC reserves some cores for each target. The simulated NIC "
        "shares them all, since only this claim could say how many to reserve."
    ),
    "offpath.interference": (
        "The simulated NIC serves requests in their order of arrival, so the host's 24 threads "
        "take most of it. Likely, a real NIC prefers what comes from the network."
    ),
    "offpath.interference-dma": (
        "Simulated DMA shares only the host's link with the clients, and small requests leave "
        "that half idle. Likely, they really meet inside the switch or the root complex."
    ),
    "offpath.a2": (
        "A2 reaches the DMA engine's rate, which is calibrated with reads and writes together. "
        "Likely, one direction alone is slower, and LineFS also applies its log on the soc's "
        "cores, which replicate does not."
    ),
    "offpath.kv-a5-lat": (
        "Likely, a lone message costs the soc far more than one in a batch (see "
        "offpath.soc-send-lat)."
    ),
    "offpath.kv-a5-read": (
        "A get is two reads, and the simulated NIC's cores bind. Likely, they wait less for the "
        "soc's memory than the switch's delay suggests."
    ),
    "offpath.kv-gain": (
        "The simulated plain NIC serves two reads at its full rate, and so far more gets than the "
        "54 Mop/s that the paper's figures imply. Likely, something else limits the paper's."
    ),
}
