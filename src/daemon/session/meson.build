if not libpam.found()
  subdir_done()
endif

# Linux-PAM has it from 1.4.
session_args = cc.has_function('pam_start_confdir', dependencies: libpam) ? ['-DHAS_PAM_CONFDIR'] : []

programs += {'berth-session': [files('main.c'), [base, declare_dependency(compile_args: session_args), libpam]]}
