#!/bin/sh
# Hides the drivers for devices that the guest does not have. Every program would load them all,
# which is most of its start-up under emulation.
set -eu

for folder in /usr/lib/x86_64-linux-gnu/dpdk/pmds-*; do
    [ -d "$folder" ] || continue
    mkdir "${folder##*/}"
    cp -P "$folder"/librte_bus_pci.* "$folder"/librte_bus_vdev.* "$folder"/librte_mempool_ring.* \
        "$folder"/librte_net_af_packet.* "${folder##*/}"
    mount --bind "${folder##*/}" "$folder"
done

if [ -d /etc/libibverbs.d ]; then
    mkdir providers
    echo "driver rxe" >providers/rxe.driver
    mount --bind providers /etc/libibverbs.d
fi
