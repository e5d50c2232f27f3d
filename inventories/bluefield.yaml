# One BlueField in DPU mode, its server, and a client with any RDMA NIC.
#   nictune doctor bluefield.yaml
#   nictune tune bluefield.yaml
# docs/new-nic.md goes through it, and docs/inventories.md has every variable.
all:
  vars:
    ansible_user: admin
    # Run the probes through sudo. DOCA and packet ports need it, and it lifts the memlock limit.
    ansible_become: true

client:
  hosts:
    client1:
      ansible_host: client1.example.net # where SSH reaches it
      nictune_address: 192.0.2.1 # its RDMA interface; the device, GID and MTU follow from this
      # Without a packet port at both ends, the apps' frames travel over RDMA. A port needs a
      # function and an address of its own, since DPDK takes all that arrives there.
      # nictune_ports:
      #   - {pci: "3b:00.2", address: 198.51.100.1, queues: 4}

host:
  hosts:
    server1:
      ansible_host: server1.example.net
      nictune_address: 192.0.2.2

soc:
  hosts:
    # With no ansible_host, it is reached at 192.168.100.2 through its host.
    server1-arm:
      ansible_user: ubuntu
      nictune_address: 192.0.2.3 # on a scalable function, usually enp3s0f0s0
      # nictune_ports:
      #   - {function: mlx5_core.sf.4, address: 198.51.100.3, queues: 4}
