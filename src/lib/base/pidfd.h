/* Signalling a process that is not this one's child.
 *
 * Such a process may end at any moment, and its id may then go to a stranger, whom root must not signal. So there are
 * three steps: pin the id, check that it still names the process that is meant, and signal through the pin. If the
 * pinned process has ended by then, nobody gets the signal.
 *
 * Where the kernel gives no pidfd, as before Linux 5.3, the signal goes by the id, straight after the check. */
#pragma once

#include <sys/types.h>

#include "lib/base/vec.h"

/* Zeroed means that nothing is pinned. */
struct pidfd {
    pid_t pid;
    bool has_fd;
    int fd;
};

/* False if there is no such process. */
bool pidfd_pin(struct pidfd *process, pid_t pid);
void pidfd_done(struct pidfd *process);

/* False if the signal was not sent. */
bool pidfd_signal(const struct pidfd *process, int number);
/* The signal carries a value, as from sigqueue(3), unless the receiver's queue is full. */
bool pidfd_signal_with_value(const struct pidfd *process, int number, int value);

/* Appends the ids of some set of processes, as that is now. */
typedef void process_lister(const void *context, struct numbers *pids);

/* All three steps for a set: signals each process that is listed both before and after it is pinned. Returns how many
 * were listed at first. */
size_t pidfd_signal_listed(process_lister *list, const void *context, int number);
