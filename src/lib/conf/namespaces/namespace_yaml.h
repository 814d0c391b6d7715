/* namespace_yaml: the syntax of namespace.yaml. Its values are set by key tables, as those of the other files are. */
#pragma once

#include "lib/conf/namespaces/namespace_options.h"

/* `path` must outlive the cluster. Mistakes go to the loader's problems. */
void namespace_yaml_read(struct loader *loader, const char *path, const struct buf *text, struct namespace_file *file);
