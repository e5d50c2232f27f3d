#!/bin/sh
# Hides DPDK's drivers for hardware, of which the guest has none. Every program would load them all,
# which is most of its start-up under emulation.
set -eu

for folder in /usr/lib/x86_64-linux-gnu/dpdk/pmds-*; do
    [ -d "$folder" ] || continue
    set --
    for driver in "$folder"/librte_*; do
        case ${driver##*/librte_} in
        bus_pci.* | bus_vdev.* | mempool_bucket.* | mempool_ring.* | mempool_stack.* | \
            net_af_packet.* | net_memif.* | net_pcap.* | net_ring.* | net_tap.* | \
            compress_isal.* | compress_zlib.* | crypto_ipsec_mb.* | crypto_openssl.* | \
            event_dsw.* | event_sw.* | *_null.* | *_skeleton.*)
            set -- "$@" "$driver"
            ;;
        esac
    done
    mkdir "${folder##*/}"
    cp -P "$@" "${folder##*/}"
    mount --bind "${folder##*/}" "$folder"
done
