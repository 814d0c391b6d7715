/* outages: the nodes and GPUs whose being out of service keeps a job waiting. */
#pragma once

#include "lib/explain/study.h"

/* Names the nodes and GPUs that are out of service and matter, and counts them as back. */
void study_outages(struct study *study);
