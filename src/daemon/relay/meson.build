programs += {
  'berth-relay': [
    files(
      'identity.c', 'main.c', 'pump.c', 'revoked.c', 'streams.c', 'tunnel.c', 'tunnel_pool.c', 'uplink.c', 'users.c',
    ),
    [net, tls],
  ],
}
