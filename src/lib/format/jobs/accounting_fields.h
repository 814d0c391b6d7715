/* accounting_fields: the fields of sacct and sstat. Their rows are of struct job_row. */
#pragma once

#include "lib/format/columns.h"

extern const struct field_table accounting_fields;
