/* queue_fields: the fields of squeue, by name and by letter. Their rows are of struct job_row. */
#pragma once

#include "lib/format/columns.h"

extern const struct field_table queue_fields;
