/* hooks: which of the site's programs and Lua scripts are to be run, and by what full paths.
 *
 * An emulated cluster is often made from another site's files. It therefore runs and writes only what lies in the
 * config's own directory, and sends no mail. */
#pragma once

#include "lib/conf/loader.h"

void hooks_settle(struct loader *loader);

/* An emulated cluster may use only what is in the config's folder. The path must be there. */
bool hooks_may_use(struct loader *loader, const char *path);
/* The whole path of the program that the entry names, or "" if none is to be run. */
const char *hooks_settle_path(struct loader *loader, const struct origin *origin);
/* Warns that emulation passes over the entry. */
void hooks_note_skipped(struct loader *loader, const struct origin *origin, const char *why);
