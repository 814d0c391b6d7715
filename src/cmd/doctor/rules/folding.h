/* folding: finds the lines and lists that a host range would shorten. */
#pragma once

#include "cmd/doctor/exam.h"

void check_folding(struct exam *exam);
