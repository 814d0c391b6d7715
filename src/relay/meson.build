programs += {'berth-relay': [files('main.c', 'pump.c', 'streams.c', 'trunk.c', 'tunnel.c'), [net, tls]]}
