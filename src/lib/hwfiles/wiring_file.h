/* Files that tell a machine's wiring: the output of `nvidia-smi topo -m`, `rocm-smi --showtopo` or `lstopo`. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/model/hardware.pb-c.h"

/* Tells the format from the content. Returns a heap record; or NULL, with the line at fault or 0. */
Hardware *wiring_file_read(const char *path, unsigned *line, struct error *err);

/* ---- For the readers of each format ---- */

struct wiring_reader {
    struct arena arena;
    const char *text;
    struct words lines; /* with blank ones, and with no escape codes */
    Hardware *hardware;
    unsigned line; /* being read, from 1 */
    struct error *err;
};

bool nvidia_topo_read(struct wiring_reader *reader);
bool rocm_topo_read(struct wiring_reader *reader);
bool lstopo_text_read(struct wiring_reader *reader);
bool hwloc_xml_read(struct wiring_reader *reader);

/* Gives the machine this many GPUs, of which nothing is known. */
bool wiring_add_gpus(struct wiring_reader *reader, size_t count, FoundGpu__Vendor vendor);
/* "GPU3" */
bool wiring_gpu_label(const char *word, uint32_t *number);
