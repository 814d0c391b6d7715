programs += {
  'berth-pmix': [
    files('main.c', 'server.c'),
    [proto, dependency('pmix', version: '>= 4.0', include_type: 'system'), dependency('threads')],
  ],
}
