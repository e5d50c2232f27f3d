# Two machines with plain RDMA NICs. There is no soc, so the one path is client-host, and no app runs.
#   nictune tune pair.yaml
# docs/inventories.md has every variable.
all:
  vars:
    ansible_user: admin
    # The traffic class of the switches' lossless queue, if they have one: DSCP 26 with ECN.
    # nictune_traffic_class: 106

client:
  hosts:
    client1:
      ansible_host: client1.example.net # where SSH reaches it
      nictune_address: 192.0.2.1 # its RDMA interface; the device, GID and MTU follow from this

host:
  hosts:
    server1:
      # For the machine that runs nictune, write `ansible_connection: local` instead.
      ansible_host: server1.example.net
      nictune_address: 192.0.2.2
      # nictune_cpus: [2, 3, 4, 5] # by default, those next to the NIC
