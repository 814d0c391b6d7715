/* launching: what the keys of struct launch_rules come to. */
#pragma once

#include "lib/conf/loader.h"

void launching_settle(struct loader *loader);
