#!/bin/sh
# Makes the guest's links and Soft-RoCE devices, for each line "ROLE ADDRESS" of `addresses`.
set -eu

# plug LINK BRIDGE MAC: a veth whose other end is a port of the bridge.
plug() {
    echo "link add $1 address $3 type veth peer name $1-br"
    echo "link set $1-br master $2 up"
    echo "link set $1 up"
}

# Every address is local, so packets between them would take lo, where RDMA finds no device.
# route_over_link ROLE ADDRESS TABLE sends those from ADDRESS to the others over its own link.
route_over_link() {
    echo "route add default dev $1 table $3"
    while read -r _ other; do
        [ "$other" = "$2" ] || echo "rule add pref 1 iif lo from $2 to $other table $3"
    done <addresses
}

links() {
    echo "link set lo up"
    # The address that QEMU forwards SSH to.
    echo "address add 10.0.2.15/24 dev eth0"
    echo "link set eth0 up"
    echo "link add rdma-bridge up type bridge mcast_snooping 0"
    echo "link add pkt-bridge up type bridge mcast_snooping 0"
    # Make room for rules ahead of the local table.
    echo "rule add pref 2 table local"
    echo "rule del pref 0"

    number=0
    while read -r role address; do
        number=$((number + 1))
        plug "$role" rdma-bridge "02:00:00:00:00:0$number"
        echo "address add $address/24 dev $role"
        route_over_link "$role" "$address" "$number"
        plug "$role-pkt" pkt-bridge "02:00:00:00:01:0$number"
    done <addresses

    plug outside pkt-bridge 02:00:00:00:01:64
    echo "address add 198.51.100.100/24 dev outside"
}

net=/proc/sys/net
# Soft-RoCE answers a read with all its packets at once, and a veth drops those that do not fit.
echo 65536 >$net/core/netdev_max_backlog
# The packet links must carry nothing but what a test sends.
echo 1 >$net/ipv6/conf/default/disable_ipv6
# Each link speaks ARP for its own address alone, and takes packets from this kernel's others.
echo 1 >$net/ipv4/conf/all/arp_ignore
echo 2 >$net/ipv4/conf/all/arp_announce
echo 1 >$net/ipv4/conf/all/accept_local

links >links.batch
ip -batch links.batch
# A veth leaves checksums unfinished, which a reader of raw packets would see.
./ethtool -K outside tx off >/dev/null

while read -r role _; do
    # As on a NIC, GID 0 is the IPv6 link-local address and GID 1 the IPv4 one.
    echo 0 >"$net/ipv6/conf/$role/accept_dad"
    echo 0 >"$net/ipv6/conf/$role/disable_ipv6"
    rdma link add "rxe_$role" type rxe netdev "$role"
done <addresses
