programs += {
  'berth-relay': [files('main.c', 'pump.c', 'revoked.c', 'streams.c', 'tunnel.c', 'uplink.c', 'users.c'), [net, tls]],
}
