programs += {
  'berth-hooks': [
    files('changes.c', 'cli_filter.c', 'description.c', 'encodings.c', 'job_submit.c', 'main.c', 'script.c'),
    [format, hooks, dependency('lua5.4', 'lua-5.4', 'lua', version: '>= 5.3')],
  ],
}
