/* libraries: the shared libraries that a program loads here, as ldd lists them, for --send-libs. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

/* Appends the paths of those that are not below one of the `excluded` folders, which have commas between them or are
 * NONE. A script or a static program has none. */
bool libraries_list(struct arena *arena, const char *program, const char *excluded, struct words *paths,
                    struct error *err);
