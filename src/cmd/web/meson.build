if not libmicrohttpd.found()
  subdir_done()
endif

programs += {
  'berth-web': [
    files('main.c', 'metrics.c', 'page.c', 'page_gpus.c', 'page_parts.c', 'page_use.c', 'queue_digest.c',
    'snapshot.c'),
    [client, output, privsep, libmicrohttpd, cc.find_library('m')],
  ],
}
