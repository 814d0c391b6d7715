/* hooks: which of the site's programs and Lua scripts are to be run, and by what full paths.
 *
 * An emulated cluster is often made from another site's files. It therefore runs and writes only what lies in the
 * config's own directory, and sends no mail. */
#pragma once

#include "lib/conf/loader.h"

void hooks_settle(struct loader *loader);
