programs += {
  'berth-web': [
    files('main.c', 'metrics.c', 'page.c', 'page_gpus.c', 'page_use.c', 'queue_digest.c',
    'snapshot.c'),
    [client, output, privsep, dependency('libmicrohttpd'), cc.find_library('m')],
  ],
}
