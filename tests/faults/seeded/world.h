/* A cluster in one process, whose every delay and fault comes from one seed.
 *
 * The controller, its store, the agents and the probes' keeping of clocks are the product's own code. The supervisors,
 * the jobs and the users are models. */
#pragma once

#include "daemon/agent/agent.h"
#include "daemon/controller/controller.h"
#include "daemon/probe/probe.h"
#include "lib/base/heap.h"

enum { NODES = 3, GPUS = 4, CARD_MB = 8192, DEFAULT_MHZ = 1095, DEFAULT_MW = 400000, FIRST_USER = 1000 };
enum { SECOND = 1000, MINUTE = 60 * SECOND };

typedef void action(void *subject);

/* It goes off once. Setting it again moves it. */
struct alarm {
    struct heap_item item;
    action *act;
    void *subject;
};

/* One end of a connection. What is sent arrives in order, or not at all. */
struct end {
    struct end *other;
    void *owner;
    void (*receive)(void *owner, Message *message);
    action *lost;
    const int64_t *cut_until; /* for a line across the network; else NULL */
    int64_t last_arrival;
    bool is_closed, was_killed, drops_the_rest;
};

/* One attempt of one job on one node: its supervisor, its processes and its files. */
struct run {
    struct machine_model *node;
    uint32_t job_id, attempt;
    pid_t pid;
    Launch *launch;
    VEC(struct end *) lines;
    struct end *agent; /* the one that it reports on */
    struct reports journal;
    size_t flushed;
    int64_t removed_at; /* 0 while its files are there */
    JobState outcome;
    struct alarm finish, limit;
    bool is_alive, has_processes, script_began, has_ended;
    bool has_folder, is_being_tidied; /* its private folder, which outlasts a boot */
    bool found_disk_full;             /* so it has no journal, and starts nothing */
};

#define DISK_FULL "No space left on device"

struct machine_model {
    char *name, *dir, *boot_id;
    unsigned boots;
    bool is_on;
    int64_t cut_until, full_until;

    struct agent_io io;
    struct agent *agent; /* NULL while it is dead */
    struct end *controller;
    struct alarm reconnect, retry, revive, tidy;
    VEC(struct run *) runs;

    NodeSetup *setup;
    struct probe *probe;  /* NULL while it is dead */
    unsigned writes_left; /* before the probe is killed; 0 for no limit */
    bool probe_is_killed; /* in the middle of a call, so that nothing more that it does has any effect */
    struct alarm round;
    char *last_power_order; /* on the heap, or NULL */
    bool is_hurried;        /* since it was last switched off, an administrator may have cut short SuspendTimeout */
    int64_t switched_off_at;
};

/* A job, an array or a heterogeneous job, as its user knows it. */
struct order {
    JobSpec spec;
    uint32_t count, job_id;  /* the id is 0 until it has been acknowledged */
    uint32_t script_attempt; /* of the job that is being checked, or of its first component */
    int64_t made_at, acknowledged_at, give_up_at;
    struct end *line;
    JobSpec **components;           /* after the first, if it is heterogeneous; or NULL */
    const struct order *awaited[3]; /* whose ends it depends on */
    bool was_sent, was_cancelled, was_requeued, was_suspended;
    bool saw_jump; /* of the clock, before it was acknowledged, after which its first copy may have been forgotten */
};

struct tally {
    uint64_t acknowledged, started, faults, clocks_set, purged, turned_back, switched_off, cards_shared;
    uint64_t digest; /* of every message and its time */
};

/* How the jobs of the partition "low" share nodes. */
struct low_rules {
    const char *keys;
    bool shares, is_for_one_user; /* the first, two to a CPU */
    uint32_t cap;                 /* on the CPUs of a node; or 0 */
};

extern struct world {
    uint64_t seed;
    struct low_rules low;
    int64_t now, wall_offset;  /* in milliseconds */
    int64_t wall_lag;          /* how far the clock has been set back from where it would be at its furthest */
    bool has_cancelled_all[2]; /* the user with an even id, and the other */
    int64_t purged_before;     /* the latest cut-off that a purge has been given */
    bool saves_power;
    bool is_calm, is_verbose;
    struct machine_model nodes[NODES];
    VEC(struct order *) orders;
    bool shares_gpus, keeps_gpus_to_user;
    struct tally tally;
} world;

/* ---- time.c ---- */

uint32_t roll(uint32_t count);
/* False once the faults have stopped. */
bool mishap(uint32_t one_in);
/* Usually up to `usual_ms`, and now and then very much more. */
int64_t delay(uint32_t usual_ms);
int64_t wall_ms(void);
void alarm_set(struct alarm *alarm, int64_t after_ms, action *act, void *subject);
void alarm_clear(struct alarm *alarm);
void later(int64_t after_ms, action *act, void *subject);
void run_for(int64_t ms);
void note(const char *format, ...) PRINTF(1, 2);
_Noreturn void broken(const char *format, ...) PRINTF(1, 2);

/* ---- network.c ---- */

/* Returns the near end. */
struct end *line_open(struct end near, struct end far);
void end_send(struct end *end, const Message *message);
/* Takes the frames out of the buffer. */
void end_send_frames(struct end *end, struct buf *frames);
/* What it has sent still arrives. All these do nothing for NULL. */
void end_close(struct end *end);
/* Some of what it has sent may not. */
void end_kill(struct end *end);
/* Both owners find that they have lost it, each in its own time. */
void line_break(struct end *end);

/* ---- controller.c ---- */

void controller_boot(void);
void controller_crash(void);
void controller_fill_disk(void);
void controller_fail_names(void);
/* For a while they fail, or are slow. */
void controller_spoil_reads(void);
void controller_slow_name(void);
void controller_wake(void);
/* Of a user or a group. */
const char *name_of(uint32_t id);
/* NULL if no controller is running. */
struct end *controller_dial(struct end near, uid_t uid);

/* ---- node.c ---- */

void node_boot(void *subject);
void node_crash(struct machine_model *node);
void node_kill_agent(struct machine_model *node);
void node_cut_off(struct machine_model *node);
void node_fill_disk(struct machine_model *node);

/* ---- supervisor.c ---- */

struct run *run_new(struct machine_model *node, uint32_t job_id, uint32_t attempt);
/* Returns the agent's end. */
struct end *run_dial(struct run *run, struct end near);
bool run_has_script(const struct run *run);
/* Its processes live on. */
void run_kill_supervisor(struct run *run);
void run_kill_processes(struct run *run);

/* ---- clocks.c ---- */

void clocks_take_setup(struct machine_model *node, const NodeSetup *setup);
/* False if it needed an answer and got none. */
bool clocks_claim(const struct run *run, Claim__Action verb);
void clocks_lose_supervisor(const struct run *run);
void clocks_kill_probe(struct machine_model *node);
void clocks_power_off(struct machine_model *node);
/* Whether the card has those settings, or the usual ones for NULL. */
bool clocks_are(const struct machine_model *node, size_t gpu, const Tuning *tuning);

/* ---- administrator.c ---- */

void administrator_act(void);

/* ---- power.c ---- */

/* Lines for slurm.conf. */
const char *power_config(void);
void power_let_nodes_reboot(struct cluster *cluster);
/* For SuspendProgram and ResumeProgram, and for RebootProgram. */
void power_run_program(const SiteProgram *program);
void power_obey(struct machine_model *node, const SiteProgram *program);
void power_act(void);
void power_resume(const char *nodes);
/* For good. */
void power_wake_all(void);

/* ---- users.c ---- */

/* And hangs up at the answer. */
void users_send_as_root(const Message *request);
void users_act(void);
void users_purge(void);
/* Releases and resumes it, and removes the crontabs. */
void users_let_go(uint32_t job_id);
/* One that needs every GPU. */
const struct order *users_submit_widest(void);

/* ---- database.c: the store's file, read from outside ---- */

/* From now on, a copy is kept of each job that is purged. */
void database_open(void);
/* While they are hidden, no job or payload can be read. */
void database_hide_tables(bool hides);
/* For each job that is stored or has been purged. */
void database_visit_jobs(void (*visit)(void *context, const Job *job), void *context);
/* That the tables agree with each other. */
void database_check(void);
/* That nothing is left of jobs that ended long ago, or of outages that are over. */
void database_check_rest(void);

/* ---- invariants.c ---- */

void check_acknowledgement(struct order *order, uint32_t job_id);
/* For orders that were acknowledged before the request to cancel them was sent. */
void check_cancelled(struct order *const *orders, size_t count);
void check_start(struct run *run);
void check_script(const struct run *run);
/* Appends the ids of those that have not. */
void list_unended(struct numbers *ids);
void check_the_end(void);
