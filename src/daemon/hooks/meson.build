foreach name : ['lua5.4', 'lua-5.4', 'lua5.3', 'lua']
  lua = dependency(name, version: '>= 5.3', required: name == 'lua')
  if lua.found()
    break
  endif
endforeach

programs += {
  'berth-hooks': [
    files('changes.c', 'cli_filter.c', 'description.c', 'encodings.c', 'identity.c', 'job_submit.c', 'main.c',
          'script.c'),
    [format, hooks, lua, node],
  ],
}
