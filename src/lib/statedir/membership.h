/* The file that makes a machine one of several. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/network.pb-c.h"
#include "lib/model/record.h"

/* Into the arena, or onto the heap if that is NULL. NULL if there is none. */
Membership *membership_read(const char *state, struct arena *arena);
/* It is on disk when this returns, since a lost key would shut the machine out. */
bool membership_write(const char *state, const Membership *membership, struct error *err);
void membership_remove(const char *state);
/* Whether the machine is one of several. Anyone can ask that. */
bool membership_exists(const char *state);
