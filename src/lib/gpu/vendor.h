/* vendor: one interface to every kind of GPU, which nvml, nvidia_files, amd and emulated each fill in.
 *
 * Only the probe calls it, since any call may hang in a driver. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/model/hardware.pb-c.h"

/* Which MIG slice of a card. Either number is EVERY_INSTANCE where there is no such division. */
struct instance {
    uint32_t gpu, compute;
};
#define EVERY_INSTANCE UINT32_MAX

/* A GPU or a slice of one. Valid until its vendor is closed. */
struct card {
    const struct vendor *vendor;
    size_t index; /* that the vendor lists it under; slices share their card's */
    FoundGpu *found;
    struct instance instance;
    uint32_t links_up; /* a bit for each link that works */
    bool is_let_go;    /* it is listed from memory, and its vendor must not be called for it */
    bool is_watchable; /* its vendor tells how much memory each process has on it */
    /* The vendor's own. */
    void *handle, *whole;
    const char *dir;
    uint32_t id, switch_links;
};

struct cards {
    struct card *items;
    size_t count, capacity;
};

/* A process that has a context on a card. */
struct gpu_process {
    uint32_t pid;
    bool draws; /* so it is likely to be a desktop's */
    bool is_sized;
    uint64_t bytes;
    uint32_t percent; /* of the time in which the card ran its work, if the observation `times_processes` */
};

struct gpu_processes {
    struct gpu_process *items;
    size_t count, capacity;
};

/* What a card says of itself. */
struct observation {
    GpuReading reading;
    bool wants_times; /* set by the caller: each process's use of time is of interest */
    struct gpu_processes processes;
    bool lists_processes; /* and so there are no others */
    bool times_processes;
    bool lost, metered, counts_errors;
    uint64_t energy_mj;  /* a counter, which may start again */
    uint64_t errors;     /* in its memory, that could not be corrected */
    const char *verdict; /* if the driver says that it must not be used */
    const char *wear;    /* if it says that it should get no new work */
    const char *unready; /* if programs cannot start on it yet */
    bool advises;        /* its driver would give a verdict, if there were cause */
    bool needs_restart;  /* of the whole machine */
};

/* An error that a driver has announced. */
struct card_event {
    size_t index; /* of the card */
    struct instance instance;
    uint32_t xid; /* 0 if the driver says only that the card is no longer available */
};

/* How the library that has been loaded compares with the one that a new process would get. */
enum library_change { LIBRARY_UNCHANGED, LIBRARY_REINSTALLED, LIBRARY_UPDATED };

enum clock { CLOCK_CORE, CLOCK_MEMORY };

/* A vendor notes in `undo` what it is about to change, and goes on only if `keep` then returns true. */
struct intent {
    Undo *undo;
    bool (*keep)(void *context, struct error *err);
    void *context;
};

/* In bytes. The first is kept for the cgroup, and the second is the most that it may have. */
struct card_limit {
    uint64_t soft, hard;
};
#define NO_CARD_LIMIT ((struct card_limit){0, UINT64_MAX})

enum presence { VENDOR_ABSENT, VENDOR_BROKEN, VENDOR_OPEN };

/* All after `identify` may be NULL. */
struct vendor {
    const char *name;
    bool silence_is_loss; /* a card that has fallen off the bus may only give errors, as for any other cause */
    enum presence (*open)(struct error *err);
    size_t (*count)(void); /* SIZE_MAX if there is no telling */
    /* Appends the card or its slices, or nothing if it has gone. Fills in all but the near CPUs, links, paths and
     * limit. False, with nothing appended, if it is there but does not answer. */
    bool (*identify)(size_t index, struct arena *arena, struct cards *cards);
    /* Improves on what sysfs has told of those. It is called for each card in order. */
    void (*wire)(const struct cards *cards, struct card *card, struct arena *arena);
    void (*close)(void);
    /* The device files of the cards that `open` may start. A card stays started only while someone has its file open.
     */
    void (*list_files)(struct arena *arena, struct words *files);
    enum library_change (*check_library)(void);

    void (*observe)(const struct card *card, struct observation *seen);
    /* The next that has not been taken, of any card that has been identified since `open`. */
    bool (*next_event)(struct card_event *event);

    /* In any order. For the core, `memory_mhz` is what the memory has been set to, or 0. */
    bool (*levels)(const struct card *card, enum clock clock, uint32_t memory_mhz, struct numbers *levels,
                   struct error *err);
    bool (*set_clock)(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent,
                      struct error *err);
    /* Clears in `undo` what it has put back. */
    bool (*reset_clocks)(const struct card *card, Undo *undo, struct error *err);
    bool (*power_range)(const struct card *card, uint32_t *least_mw, uint32_t *now_mw, struct error *err);
    bool (*set_power)(const struct card *card, uint32_t mw, struct error *err);

    /* Whether the library has the next call at all. */
    bool (*has_limits)(void);
    /* Limits the memory that a cgroup of version 2 may have on the card, and reads the limit back. The code of the
     * error is ERR_DISABLED if the card does not support that. */
    bool (*set_limit)(const struct card *card, const char *cgroup, struct card_limit limit, struct error *err);
};

/* The UUID of the whole card. */
const char *card_whole_uuid(const struct card *card);

/* ---- For the vendors ---- */

struct card *cards_add(struct cards *cards, const struct vendor *vendor, size_t index, struct arena *arena);
void card_add_file(struct card *card, struct arena *arena, const char *path);

#define ONLY_ROOT "only root may, and Berth was not started as root"
