/* The file that makes a machine one of several. It holds the machine's secret key, so only the cluster's owner can read
 * it. A relay, which cannot, has it opened and replaced by its broker, and so there are functions for packed bytes. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/network.pb-c.h"
#include "lib/model/record.h"

enum { LARGEST_MEMBERSHIP = 1 << 20 };

/* Both give a record that has a role, in the arena, or on the heap if that is NULL. NULL if there is none. */
Membership *membership_read(const char *state, struct arena *arena);
Membership *membership_read_fd(int fd, struct arena *arena);

/* It is on disk when these return, since a lost key would shut the machine out. The first does nothing if the file is
 * as it should be. */
bool membership_write(const char *state, const Membership *membership, struct error *err);
bool membership_write_packed(const char *state, const void *packed, size_t size, struct error *err);

void membership_remove(const char *state);
/* Whether the machine is one of several. Anyone can ask that. */
bool membership_exists(const char *state);
