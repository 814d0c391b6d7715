# Meson puts a program beside the file that defines it, so this file gathers them all in build/bin.
# They find each other in their own folder, so they are installed together too.
programs_dir = get_option('prefix') / get_option('libexecdir') / 'berth'
foreach name, parts : programs
  # Relocating its tables would be an eighth of a command's whole life. It has no privilege and listens to nobody.
  movable = name != 'berth'
  executable(
    name, parts[0],
    dependencies: parts[1], implicit_include_directories: false, install: true, install_dir: programs_dir,
    pie: movable, link_args: movable ? [] : ['-no-pie'], # which Debian's compiler must be told
  )
endforeach

if libpam.found()
  shared_module(
    'pam_berth',
    '../src/pam/pam_berth.c', '../src/lib/base/old_libc.c',
    name_prefix: '',
    c_args: '-DBERTH_PROGRAM="@0@"'.format(programs_dir / 'berth'),
    include_directories: include,
    dependencies: libpam,
    link_args: '-pthread',
    override_options: 'b_sanitize=none', # sshd has no sanitizer to load it with
    install: true,
    install_dir: get_option('libdir') / 'security',
  )
endif

# Each is a folder, a name in it, and what that points to.
commands_dir = get_option('prefix') / get_option('bindir')
links = [[commands_dir, 'berth', programs_dir / 'berth']]

ln = find_program('ln')
foreach name : [
  'sacct', 'sacctmgr', 'salloc', 'sattach', 'sbatch', 'sbcast', 'scancel', 'scontrol', 'scrontab', 'sdiag', 'seff',
  'sinfo', 'sprio', 'squeue', 'sreport', 'srun', 'sshare', 'sstat', 'strigger',
]
  custom_target(name, output: name, command: [ln, '-sf', 'berth', '@OUTPUT@'], build_by_default: true)
  links += [[programs_dir, name, 'berth']]
  if get_option('slurm_names')
    links += [[commands_dir, name, programs_dir / 'berth']]
  endif
endforeach

foreach link : links
  if meson.version().version_compare('>= 0.61')
    install_symlink(link[1], install_dir: link[0], pointing_to: link[2])
  else
    meson.add_install_script('install-link', link[0], link[1], link[2])
  endif
endforeach
