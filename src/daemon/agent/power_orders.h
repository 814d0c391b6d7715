/* The programs by which a node reboots or switches itself off.
 *
 * The controller repeats such an order whenever the agent enrols, since it cannot know that one has arrived. The last
 * that was obeyed is therefore noted on disk before its program starts, so that none runs twice. */
#pragma once

#include "lib/net/helpers.h"

/* The program has `once`. */
void power_order_obey(struct helpers *helpers, const char *node_dir, const SiteProgram *program);
