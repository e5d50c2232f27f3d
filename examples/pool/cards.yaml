# For `nictune pool up`. Only the two together can run ipsec-gateway.
cards:
  scanner: {cores: 4, engines: [regex, deflate]}
  sealer: {cores: 4, engines: [aes_gcm]}
