/* A seccomp filter for the processes that read what strangers send.
 *
 * They cannot have one from systemd, since jobs descend from the same unit. It refuses, with EPERM, the running of any
 * program, and the calls that only widen an attack on the kernel. It lists what is refused and not what is allowed,
 * because the site's name service runs in these processes too, and may use anything. */
#pragma once

#include "lib/base/util.h"

/* For this thread and all that it starts. It needs no_new_privs. Where the kernel has no filters, or Berth does not
 * know the architecture, it does nothing and succeeds. */
bool syscall_filter_install(void);
