/* top_draw: the screen of `berth top`: the GPUs, the queue, and the chosen job's reason and log. It only draws what
 * top.c has fetched. */
#pragma once

#include "lib/client/client.h"

struct screen {
    struct client client;
    struct job_listing listing;
    const GpuList *gpus; /* NULL if `err` says why not */
    struct error err;
    Explanation *explanation; /* of the chosen job; on the heap */
    size_t chosen, gpu_page;
    bool colour;
};

void screen_begin(struct screen *screen, bool colour);
void screen_draw(struct screen *screen);
