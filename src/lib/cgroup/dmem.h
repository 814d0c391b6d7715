/* dmem: the controllers through which a cgroup of version 2 is limited in a GPU's memory.
 *
 * The kernel's own is dmem, from Linux 6.14. It has a region for each card whose driver takes part. On other kernels
 * NVIDIA's driver keeps the accounts itself, and knows a process by its nearest group that has the misc controller.
 *
 * Neither is ever handed down below a job's group. A group that has dmem and no limit of its own is still bound by its
 * parent's, but its programs are told the size of the whole card. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

#define DMEM_NO_LIMIT UINT64_MAX

/* Hands down whichever of the two `base` has, as far as `dir`, which lies below it. False if `dir` gets neither though
 * the kernel has misc: a driver would then take a limit for it, and never apply it. */
bool dmem_hand_down(const char *base, const char *dir);

/* The name of the largest region of the card at that PCI address, or "". `dir` is any group. */
const char *dmem_find_region(struct arena *arena, const char *dir, const char *pci);
/* The same among the lines of dmem.capacity. */
const char *dmem_match_region(struct arena *arena, const char *capacity, const char *pci);
/* Writes dmem.max, and reads it back. */
bool dmem_set_max(const char *dir, const char *region, uint64_t bytes, struct error *err);
