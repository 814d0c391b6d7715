/* Whether a driver can hold a job to its part of a GPU on this machine. No driver is asked. */
#pragma once

#include "cmd/doctor/host/visit.h"

/* `nvidia_driver` is the version that is loaded, or NULL. */
void check_gpu_limits(const struct visit *visit, const char *nvidia_driver);
