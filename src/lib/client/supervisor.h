/* A command's connection to the supervisor of a running job. */
#pragma once

#include "lib/wire/channel.h"

bool supervisor_connect(const char *state, const Job *job, const char *node, struct channel *channel,
                        struct error *err);
