/* The part of request_build() that reads GPUs and other generic resources. */
#pragma once

#include "lib/model/request.h"

bool request_add_gres(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                      struct request *request, struct error *err);
