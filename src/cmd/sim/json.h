/* json: the report as JSON. docs/sim.md lists its fields. */
#pragma once

#include <jansson.h>

#include "cmd/sim/report.h"

json_t *report_to_json(const struct report *report);
