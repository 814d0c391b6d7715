/* What the options about containers mean, and which runtime serves them. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/model/job.pb-c.h"

struct mount {
    const char *source, *target;
    bool read_only;
};

struct mounts {
    struct mount *items;
    size_t count, capacity;
};

void mounts_done(struct mounts *mounts);
/* Relative sources are taken to be in `directory`. */
bool mounts_parse(struct arena *arena, const char *text, const char *dir, struct mounts *mounts, struct error *err);
void mounts_format(struct buf *out, const struct mounts *mounts);

/* Else it names one in a registry. */
bool image_is_file(const char *image);

enum runtime_kind { RUNTIME_ENROOT, RUNTIME_APPTAINER, RUNTIME_PODMAN };

struct runtime {
    enum runtime_kind kind;
    const char *path;
};

/* The first in `search_path` that can run the image. `chosen` is the value of RUNTIME_VARIABLE; both may be NULL. */
bool runtime_find(struct arena *arena, const char *image, const char *chosen, const char *search_path,
                  struct runtime *runtime, struct error *err);

#define RUNTIME_VARIABLE "BERTH_CONTAINER_RUNTIME"
