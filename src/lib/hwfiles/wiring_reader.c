#include "lib/hwfiles/wiring_reader.h"

#include "lib/model/cluster.h"
#include "lib/model/record.h"

bool wiring_add_gpus(struct wiring_reader *reader, size_t count, FoundGpu__Vendor vendor)
{
    if (count > NODE_MAX_GPUS)
        return FAIL(reader->err, "a node can have at most %d GPUs", NODE_MAX_GPUS);
    for (size_t i = 0; i < count; i++) {
        FoundGpu *gpu = record_new(&found_gpu__descriptor);
        gpu->vendor = vendor;
        gpu->links = xcalloc(count, sizeof(uint32_t));
        gpu->n_links = count;
        gpu->paths = xcalloc(count, sizeof(Path));
        gpu->n_paths = count;
        RECORD_APPEND(reader->hardware, gpus, gpu);
    }
    return true;
}

bool wiring_gpu_label(const char *word, uint32_t *number)
{
    return strncasecmp(word, "GPU", 3) == 0 && parse_u32(word + 3, number);
}
