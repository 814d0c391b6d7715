/* The processes on one of NVIDIA's cards or slices, with the memory and the time that each takes. */
#pragma once

#include "lib/gpu/vendor.h"

/* False if the driver will never tell this process. */
bool nvml_can_list_processes(const struct card *card);
/* Call when the card's own utilisation has been observed. */
void nvml_observe_processes(const struct card *card, struct observation *seen);
/* Call before the library is shut down. */
void nvml_forget_processes(void);
