# Each host is one card. They are tuned in turn, each into its own folder, and then compared.
#   nictune tune rack.yaml
#   nictune tune rack.yaml --card server2
# docs/inventories.md has every variable.
all:
  vars:
    ansible_user: admin
    ansible_become: true

# One client rarely fills a card. With several, the report can tell its limit from theirs.
client:
  hosts:
    client1: {nictune_address: 192.0.2.11}
    client2: {nictune_address: 192.0.2.12}
    client3: {nictune_address: 192.0.2.13}

host:
  hosts:
    server1: {nictune_address: 192.0.2.21}
    server2: {nictune_address: 192.0.2.22}
    server3: # a plain RDMA NIC
      nictune_address: 192.0.2.23
      nictune_clients: [client1, client2] # by default, all of them

soc:
  vars:
    ansible_user: ubuntu
  hosts:
    server1-arm: # reached through server1
      nictune_host: server1
      nictune_address: 192.0.2.31
    server2-arm: # reached directly, on the card's management port
      nictune_host: server2
      ansible_host: server2-arm.example.net
      nictune_address: 192.0.2.32
