/* plugstack_conf: plugstack.conf. Berth loads no SPANK plugin, so the file is read only to say what is lost.
 *
 * A required plugin may be all that keeps a site's rule, so a real cluster refuses one unless IgnoreKeys names it. */
#pragma once

#include "lib/conf/loader.h"

void plugstack_conf_read(struct loader *loader, const struct line_reader *reader);
