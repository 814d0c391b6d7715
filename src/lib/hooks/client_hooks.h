/* The file that tells the commands which of the site's hooks to run. A site that has none has no file, so that a
 * command pays one failed open(2). */
#pragma once

#include "lib/base/buf.h"
#include "lib/wire/hooks.pb-c.h"

/* Appends the file's bytes, or nothing if there should be no file. */
void client_hooks_pack(struct buf *out, const ClientHooks *hooks);
/* Writes or removes the file. A failure is logged. */
void client_hooks_publish(const char *state, const ClientHooks *hooks);
