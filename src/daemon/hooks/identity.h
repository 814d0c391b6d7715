/* identity: becoming the user as whom a site program is to run. There is no way back, so it is only for a helper that
 * answers one call. */
#pragma once

#include "lib/base/env.h"
#include "lib/base/error.h"
#include "lib/wire/message.pb-c.h"

/* Does nothing for a program that names no user. Else it also sets HOME and the like. */
bool identity_take(const SiteProgram *program, struct env *env, struct error *err);
