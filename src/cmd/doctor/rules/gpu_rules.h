/* gpu_rules: the rules about a GPU's near cores, links and type. */
#pragma once

#include "cmd/doctor/exam.h"

void check_gpu_wiring(struct exam *exam, const struct node *node);
/* Gives a fix to what the loader found in a line about GPUs. */
void gpu_problem_fix(struct exam *exam, struct finding *finding, const struct problem *problem);
