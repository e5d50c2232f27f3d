# For `nictune pool plan`. The rates and prices are made up.
cards:
  plain: {cores: 16, link: 100Gbps, price: 1, count: 4}
  scanner: {cores: 8, link: 100Gbps, engines: {regex: 50Gbps, deflate: 50Gbps}, price: 1.5, count: 4}
  sealer: {cores: 16, link: 100Gbps, engines: {aes_gcm: 100Gbps}, price: 2, count: 4}
apps:
  gateway:
    target: 60Gbps
    stages:
      screen: {rate: 12Gbps}
      match: {rate: 30Gbps, engine: regex}
      seal: {rate: 9Gbps, engine: aes_gcm}
  monitor:
    target: 80Gbps
    stages:
      parse: {rate: 20Gbps}
      count: {rate: 8Gbps}
