/* Giving up root, before a process reads anything from the network. docs/trust.md says which process is what.
 *
 * Afterwards the process has one of the reserved ids as its real, effective and saved user and group, and no other
 * group. It has no capability, but for the one below. It gains nothing by running a program, no other process of its
 * id can trace it or read its memory, and it leaves no core file. What it still needs of root, it asks of a broker. */
#pragma once

#include "lib/base/error.h"
#include "lib/statedir/reserved_ids.h"

/* Whether this process is root, and can become another user. */
bool privilege_is_root(void);

/* Runs `works` in a child that has given up root as privilege_drop() does, and returns what it returned. */
bool privilege_would_suffice(uid_t id, bool keeps_reading, bool (*works)(void *context), void *context);

/* With `keeps_reading`, the process can go on reading any file, and so can the program that it runs in its own place.
 * That is for a cluster whose own files lie where only root can reach them. It takes CAP_DAC_READ_SEARCH, or
 * CAP_DAC_OVERRIDE in a container that has only that. Every thread is changed. After a failure the process must exit.
 */
bool privilege_drop(uid_t id, bool keeps_reading, struct error *err);

/* For a process that faces strangers, runs no program and has no thread yet. If it is root, it drops that for the
 * role's id. Whoever it is, it is made untraceable and put under syscall_filter.h. */
bool privilege_shed(enum reserved_role role, bool keeps_reading, struct error *err);
