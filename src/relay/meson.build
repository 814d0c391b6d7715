programs += {
  'berth-relay': [files('main.c', 'pump.c', 'revoked.c', 'streams.c', 'trunk.c', 'tunnel.c', 'users.c'), [net, tls]],
}
