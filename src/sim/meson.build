programs += {
  'berth-sim': [
    files(
      'html.c', 'json.c', 'main.c', 'replay.c', 'requests.c', 'summary.c', 'table.c', 'tally.c', 'text.c', 'trace.c',
      'trace_csv.c', 'trace_sacct.c', 'trace_swf.c',
    ),
    [conf, format, options, sched, wiring_files, cc.find_library('csv', has_headers: 'csv.h')],
  ],
}
