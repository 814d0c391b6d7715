/* All that the controller's logic needs of the world: the clock, connections, commits, reads, the config and the site's
 * programs. server/ provides the real ones, and the tests provide their own. */
#pragma once

#include <sys/types.h>

#include "daemon/controller/core/name_service.h"
#include "lib/conf/problems.h"
#include "lib/net/keys.h"
#include "lib/store/batch.h"
#include "lib/wire/message.pb-c.h"

enum site_program_kind {
    SITE_PROLOG,
    SITE_EPILOG,
    SITE_MAIL,
    SITE_POWER,
    SITE_TRIGGER,
    SITE_USER_TRIGGER,
    SITE_PROGRAM_KINDS
};

struct read_trip;

struct controller_io {
    void *context;
    uid_t uid;      /* whose cluster it is */
    uint64_t epoch; /* as store_epoch() */

    int64_t (*now_ms)(void *context);
    /* Takes the frames out of the buffer. */
    void (*send)(void *context, void *connection, struct buf *frames);
    /* The batch stays valid until controller_committed() or controller_free(). */
    void (*commit)(void *context, const struct batch *batch);
    /* Answers the connection's list_history or list_usage itself. */
    void (*answer_history)(void *context, void *connection, const Message *query, const char *cluster);
    /* The last two are as in struct conf_source. */
    struct cluster *(*load_config)(void *context, struct problems *problems, const Network *network,
                                   const struct cluster *earlier);

    const struct name_service *names;
    void (*read_load)(void *context, NodeInfo *info);
    int64_t (*steady_us)(void *context);
    /* What the loop's thread has used. */
    int64_t (*cpu_us)(void *context);

    /* The answer goes to controller_job_submit_done(), unless the peer has been dropped by then. */
    void (*run_job_submit)(void *context, void *connection, const JobSubmitCall *request);
    /* The end of one that a job is waiting for goes to controller_site_program_done(). */
    void (*run_site_program)(void *context, enum site_program_kind kind, const SiteProgram *site_program);
    /* Where the commands will find them. */
    void (*publish_hooks)(void *context, const ClientHooks *hooks);
    bool (*read_text)(void *context, const char *path, struct buf *text);

    bool checks_rules;      /* for tests: see check.h */
    size_t longest_stint;   /* for tests: in jobs, in place of the time that holds.h allows; or 0 */
    const char *origin;     /* "HOST:STATE" */
    uid_t account;          /* that the controller and its hooks run as */
    const char *owner_name; /* of `uid`; NULL means root */
    /* Asks `names` away from the loop. The answer goes to controller_name_found(). It may be NULL for a service that
     * never blocks. */
    void (*look_up)(void *context, const struct name_question *question);
    /* Has read_trip_run() called away from the loop, and then controller_read_done(). The controller must not be freed
     * while the first of those runs. */
    void (*read)(void *context, const struct read_trip *trip);
    /* Appends to the file. Takes the lines out of the buffer. */
    void (*log_completions)(void *context, const char *path, struct buf *lines);
    /* Takes relays from now on, under the record's key and on any port that it has. Appends the addresses. Root is
     * given up for `reserved_id`, which at the start is 0 and is then looked up. */
    bool (*open_network)(void *context, const Network *network, uid_t reserved_id, struct arena *arena,
                         struct words *addresses, struct error *err);
};

/* The far end of a relay's connection. The hosts are "" for one on this machine. */
struct relay_end {
    struct key32 key;
    const char *host, *own_host;
};
