# Two well-behaved tenants beside all four antagonists:
#   nictune run --tenants examples/tenants/cohabitants.yaml --testbed sim:liquidio-cn2360
tenants:
  - name: switch
    app: vswitch
    weight: 2
    cores: 3
    mac: 02:00:00:00:01:01
    memory: 16 MiB
  - name: cache
    app: kv
    weight: 4
    cores: 4
    mac: 02:00:00:00:01:02
    memory: 16 MiB
  - {name: spinner, app: core-hog, cores: 2}
  - {name: shouter, app: large-packets, cores: 2}
  - {name: thrasher, app: cache-thrasher, cores: 2}
  - {name: squeezer, app: accelerator-hog, cores: 2}
