/* The site's hooks that commands run themselves: cli_filter.lua, SrunProlog and SrunEpilog. */
#pragma once

#include "daemon/controller/core/context.h"

/* Short enough that the command is still waiting to be told. */
uint32_t lua_timeout_s(const struct settings *site);
/* Borrows its texts. */
ClientHooks hooks_for_commands(const struct controller *controller);
