/* vendor: one interface to every kind of GPU, which nvml, nvidia_files, amd and emulated each fill in.
 *
 * Only the probe calls it, since any call may hang in a driver. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/model/hardware.pb-c.h"

/* A GPU or a slice of one. Valid until its vendor is closed. */
struct card {
    const struct vendor *vendor;
    size_t index; /* that the vendor lists it under; slices share their card's */
    FoundGpu *found;
    /* The vendor's own. */
    void *handle, *whole;
    const char *dir;
    uint32_t id, switch_links;
};

struct cards {
    struct card *items;
    size_t count, capacity;
};

/* What a card says of itself. */
struct observation {
    GpuReading reading;
    struct numbers pids; /* that compute on it */
    bool lost, metered, counts_errors;
    uint64_t energy_mj;  /* a counter, which may start again */
    uint64_t errors;     /* in its memory, that could not be corrected */
    const char *verdict; /* if the driver says that it must not be used */
    const char *wear;    /* if it says that it should get no new work */
};

enum clock { CLOCK_CORE, CLOCK_MEMORY };

/* A vendor notes in `undo` what it is about to change, and goes on only if `keep` then returns true. */
struct intent {
    Undo *undo;
    bool (*keep)(void *context, struct error *err);
    void *context;
};

enum presence { VENDOR_ABSENT, VENDOR_BROKEN, VENDOR_OPEN };

/* All after `identify` may be NULL. */
struct vendor {
    const char *name;
    enum presence (*open)(struct error *err);
    size_t (*count)(void); /* SIZE_MAX if there is no telling */
    /* Appends the card or its slices, or nothing if it has gone. Fills in all but the near CPUs, links and paths.
     * False, with nothing appended, if it is there but does not answer. */
    bool (*identify)(size_t index, struct arena *arena, struct cards *cards);
    /* Improves on what sysfs has told of those. It is called for each card in order. */
    void (*wire)(const struct cards *cards, struct card *card, struct arena *arena);
    void (*close)(void);

    void (*observe)(const struct card *card, struct observation *seen);
    /* The next Xid error that has not been taken, and the `whole` of its card. */
    bool (*next_event)(void **whole, uint32_t *xid);

    /* In any order. For the core, `memory_mhz` is what the memory has been set to, or 0. */
    bool (*levels)(const struct card *card, enum clock clock, uint32_t memory_mhz, struct numbers *levels,
                   struct error *err);
    bool (*set_clock)(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent,
                      struct error *err);
    /* Clears in `undo` what it has put back. */
    bool (*reset_clocks)(const struct card *card, Undo *undo, struct error *err);
    bool (*power_range)(const struct card *card, uint32_t *least_mw, uint32_t *now_mw, struct error *err);
    bool (*set_power)(const struct card *card, uint32_t mw, struct error *err);
};

/* ---- For the vendors ---- */

struct card *cards_add(struct cards *cards, const struct vendor *vendor, size_t index, struct arena *arena);
void card_add_file(struct card *card, struct arena *arena, const char *path);

#define ONLY_ROOT "only root may, and Berth was not started as root"
