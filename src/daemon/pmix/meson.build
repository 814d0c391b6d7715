programs += {
  'berth-pmix': [
    files('main.c', 'proxy.c', 'server.c', 'to_supervisor.c'),
    [wire, dependency('pmix', version: '>= 4.0', include_type: 'system'), dependency('threads')],
  ],
}
