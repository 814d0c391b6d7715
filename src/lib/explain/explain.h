/* explain: the scheduler's reasons, in words and numbers. This header brings in all that is needed to explain one of
 * Berth's jobs, whatever its state. */
#pragma once

#include "lib/explain/ended.h"
#include "lib/explain/running.h"
#include "lib/explain/shared_gpus.h"
#include "lib/explain/suggest.h"
#include "lib/explain/waiting.h"
#include "lib/explain/words.h"
