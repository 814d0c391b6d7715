/* rounds: runs every rule over a config, and applies the fixes round after round.
 *
 * One fix may uncover another finding, or move its lines. So each round applies only edits that do not overlap, and
 * then loads and checks the texts again. */
#pragma once

#include "cmd/doctor/exam.h"

/* Loads the texts, and replaces the findings. */
void exam_run(struct exam *exam);
/* Applies fixes to the texts, and runs again, until none is left. */
void exam_fix(struct exam *exam);
