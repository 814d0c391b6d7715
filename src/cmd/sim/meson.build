traces_need = [model, cc.find_library('m'), cc.find_library('csv', has_headers: 'csv.h')]

traces = declare_dependency(
  dependencies: traces_need,
  link_with: static_library(
    'traces',
    'table.c', 'trace.c', 'trace_csv.c', 'trace_jobs.c', 'trace_sacct.c', 'trace_swf.c',
    dependencies: traces_need,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth-sim': [
    files('html.c', 'json.c', 'main.c', 'replay.c', 'report.c', 'requests.c', 'run.c', 'summary.c', 'tally.c', 'text.c'),
    [conf, explain, format, output, sched, traces, hwfiles],
  ],
}
