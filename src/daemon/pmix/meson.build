programs += {
  'berth-pmix': [
    files('main.c', 'server.c'),
    [wire, dependency('pmix', version: '>= 4.0', include_type: 'system'), dependency('threads')],
  ],
}
