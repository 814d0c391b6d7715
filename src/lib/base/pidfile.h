/* A file that names a running daemon. The daemon holds a lock on it, so a stale file never names a stranger. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* Locks the file for as long as this process lives, and writes its id there. */
bool pidfile_claim(const char *path, struct error *err);
/* The process that holds the lock, or 0. */
pid_t pidfile_holder(const char *path);
