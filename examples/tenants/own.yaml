# A tenant of your own, beside a switch that compresses what it gets for port 514.
tenants:
  digest:
    app: digest.c
    cores: 2
  logs:
    app: vswitch
    classes: [3, 1]
    options:
      rules:
        - match: {proto: udp, dport: 514}
          actions: [swap, compress, "output:1"]
        - actions: [swap, output]
    load: {size: 1024, ports: [514, 9]}
