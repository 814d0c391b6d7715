/* namespaces: gives each node its part of job_container.conf or namespace.yaml, whichever NamespaceType asks for. Call
 * after the nodes are known.
 *
 * An emulated cluster keeps away from the site's folders and scripts, unless they are in the config's own folder. */
#pragma once

#include "lib/conf/loader.h"

void namespaces_read(struct loader *loader, struct line_reader *reader);
