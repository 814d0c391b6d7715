/* Passing plain bytes both ways between two channels, for a process that has nothing else to do. */
#pragma once

#include "lib/wire/channel.h"

/* It begins with what each has read and not taken, and reads from one only while the other keeps up. It returns when
 * either has closed, and what that sent has been passed on. */
void channels_splice(struct channel *one, struct channel *other);
