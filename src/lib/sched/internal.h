/* The scheduler's state, shared by its own files only. */
#pragma once

#include "lib/policy/priority.h"
#include "lib/sched/queue/shape_tree.h"
#include "lib/sched/sched.h"

/* What is known of a demand, as of some values of the scheduler's change counters. */
struct trial {
    uint64_t reachable_at;
    bool reachable, lacks_gpus;
    uint64_t kept_out_at; /* which also sums up the reservations that it would have met */
    const struct sched_reservation *kept_out_by;
};

/* A demand that jobs can queue for. Shared and counted. */
struct shape {
    struct demand demand;
    struct placement smallest; /* on an empty cluster */
    struct tres_list asked;
    const struct assoc_policy *assoc_policy;     /* or NULL */
    const struct sched_reservation *reservation; /* or NULL */
    struct priority_factors priority_factors;    /* their standing is NULL if its jobs come with a priority */
    Reason barred;                               /* by the partition or by a limit; or None */
    const struct limit *limit;                   /* when it is barred by OverLimit, or waits for that */
    /* When it waits for ReqNodeNotAvail: */
    bool lacks_gpus;                             /* GPUs that are out of service are the only cause */
    const struct sched_reservation *kept_out_by; /* or NULL */

    /* The rest is the scheduler's. */
    uint64_t first_key, first_turn; /* of its first job; these three are kept at hand for weighing */
    int64_t first_ages_since;
    struct shelved place; /* in the form, by that job's turn among those of all shapes */
    struct buf key;
    size_t users;
    struct heap tickets;
    struct scope *scope;
    struct form *form;
    Reason waiting_for;
    struct demand eased; /* without what it holds out for; borrows from `demand` */
    struct trial trial, eased_trial;
    int64_t offered_since; /* a set with worse links has been free for it ever since; or 0 */
    uint64_t offered_in;   /* the last pass that saw it so */
    uint64_t no_victims_at, claim_lost_at, judged_in;
    uint64_t blocked_in;          /* a pass, in which the next two were set */
    const struct demand *in_line; /* what its jobs are booked for; NULL if they are not */
    bool preempting;
};

/* A job's place in one shape's queue. */
struct ticket {
    struct heap_item item;
    struct shape *shape;
    struct sched_job *job;
    struct booking *booking; /* or NULL */
    bool is_first_choice;
};

/* Lowest first. Its low half is the id. */
static inline uint64_t ticket_key(uint32_t priority, uint32_t id)
{
    return (uint64_t)~priority << 32 | id;
}

/* What a blocked job is to be booked for. */
struct wish {
    const struct demand *demand;
    int64_t settles_at; /* for worse links; or 0 */
    bool is_first;      /* in its partition, so it is booked even behind jobs with no time limit */
};

/* Kept from pass to pass, so that a job's plan stays put and is searched for again only if it could improve. */
struct booking {
    struct alloc alloc; /* its placement is empty if no time was found */
    struct ticket *ticket;
    struct wish wish;
    bool eased, met_limit;
    int64_t clear_at; /* of a claim: when its victims should have gone */
    uint64_t seen_in;
    /* The scheduler's openings, upheavals and closings, and the end of its list of openings, when it was last entered.
     */
    uint64_t searched_at, upheavals, checked_at, read;
};

/* Something that was to be on a node no longer is. */
struct opening {
    uint32_t node;
    int64_t until;
};

/* The nodes that some shapes may use. Shared and counted. */
struct scope {
    struct demand demand; /* owns the lists */
    uint64_t *members;
    struct buf key;
    size_t users;
};

/* What is known of whether a form fits the free nodes, as of some values of the scheduler's counters. */
struct fitting {
    uint64_t releases, memory;   /* nothing with this much fits */
    uint64_t fits_at, fits_with; /* all with no more than this do; the first is the sum of releases and adoptions */
};

/* Shapes that differ only in owner, time and memory. It lasts while it has any. */
struct form {
    struct sched *sched;
    struct tier *tier;
    struct buf key;
    struct shelf shapes;
    struct shape *first; /* that is to be tried; or NULL */
    struct heap_item turn;
    struct fitting fittings[2]; /* for the demand, and the eased one */
    /* Of the pass `tried_in`. */
    uint64_t tried_in, last_turn;
    struct bars failures;    /* cannot start */
    struct bars passed_over; /* and would not be booked either */
    struct frontier frontier;
    bool has_waiters;
};

/* The least that a request takes of any node. */
struct need {
    uint32_t gpus, cpus;
    uint64_t mem_mb;
    bool all_cpus;
};

/* What is free on a node, in brief. */
struct spare {
    uint64_t mem_mb;
    uint32_t kind; /* shared by nodes that are alike */
    uint16_t gpus, cpus, all_cpus;
    bool is_idle; /* nothing is held, booked or out of service there */
    /* With what has ended so far in a sweep. */
    uint32_t later_gpus, later_cpus;
    uint64_t swept_in, counted_in; /* the second once its bookings have been taken off */
};

struct stock {
    struct spare *nodes;
    uint64_t *with_gpus, *with_cpus; /* sets of usable nodes */
    size_t words;
    uint32_t kind_count;
    /* Room to work in. */
    struct listed {
        uint64_t in;
        uint32_t count;
    } * listed;
    uint64_t listings;
    struct numbers list;
};

/* The forms of all partitions of one PriorityTier, by their first job. */
struct tier {
    uint32_t number;
    struct heap forms;
};

struct sched {
    const struct cluster *cluster;
    struct policy *policy;
    infeasible_explainer *explain_infeasible;
    struct pool *whole, *serving, *free; /* for each node; the second lacks the GPUs that are out of service */
    struct pool *view, *spare_view;      /* room to work in */
    bool *usable;
    bool *overdrawn; /* more was promised than the node has, so sums cannot be trusted */
    struct stock stock;
    struct map shapes, forms, scopes;
    VEC(struct tier) tiers; /* highest first */
    struct ledger held;
    struct ledger booked; /* reservations, claims and bookings; the last count only once this pass has entered them */
    VEC(struct sched_reservation *) reserves;
    VEC(struct booking *) bookings; /* in the order in which they were entered */
    size_t bookings_entered, moves; /* in this pass */
    VEC(struct opening) opened;     /* those that some booking has yet to read */
    uint64_t opened_before;
    uint64_t *closed_at; /* for each node */
    struct allocs yielding;
    VEC(struct preempt_action) verdicts;
    /* Counters. An opening is anything that could let a booking move forward, and a closing anything that could get in
     * its way. An upheaval is either, on nodes that are not noted. */
    uint64_t releases, adoptions, node_changes, openings, closings, upheavals, passes, sweeps;
    int64_t latest_released_end; /* since the last pass */
    int64_t weighed_at, ages_at, ran_at, wake_at;
    VEC(double) fair_shares; /* as they were weighed */
    int64_t planned_at;      /* all was booked then, and nothing has happened since; or 0 */
    enum hindrance hindrance;
    bool has_news, wants_plan, is_in_pass, is_naive;
};

/* ---- queues.c ---- */

/* NULL if there is none. */
struct tier *sched_find_tier(struct sched *sched, uint32_t number);
/* Gives the shape the turn of its first job, or none if it has none. */
void shape_take_turn(const struct sched *sched, struct shape *shape);
/* The same, and puts its form in its tier. */
void sched_requeue_shape(struct sched *sched, struct shape *shape);

/* ---- forms.c ---- */

void key_add_request(struct buf *key, const struct request *request);
/* Fills in the nodes of the shape's demand. */
bool shape_take_scope(struct sched *sched, struct shape *shape, const JobSpec *spec, struct error *err);
void scope_put(struct sched *sched, struct scope *scope);
/* Call once its demands are settled. */
void shape_take_form(struct sched *sched, struct shape *shape);
void shape_leave_form(struct shape *shape);
/* Puts it in its tier by the first shape that is worth a try, or takes it out if it has none. */
void form_requeue(struct form *form);

/* ---- reasons.c ---- */

Reason shape_why(struct shape *shape);

/* ---- stock.c ---- */

void stock_init(struct sched *sched);
void stock_done(struct stock *stock);
/* Call after any change to what is free on a node. */
void stock_note(struct sched *sched, uint32_t node);
struct need need_of(const struct request *request);
/* Enough of the demand's nodes to place it as well as all would: on what is free now, or on the empty cluster. Each
 * list lasts until the next is made. */
struct numbers *stock_list_free(struct sched *sched, const struct demand *demand);
struct numbers *stock_list_whole(struct sched *sched, const struct demand *demand);

static inline bool need_is_met(struct need need, const struct spare *spare, uint32_t gpus, uint32_t cpus)
{
    return gpus >= need.gpus && cpus >= (need.all_cpus ? spare->all_cpus : need.cpus);
}

/* ---- plan.c ---- */

void sched_enter(struct sched *sched, struct ledger *ledger, struct alloc *alloc);
void plan_note_closing(struct sched *sched, const struct alloc *alloc);
void plan_note_opening(struct sched *sched, const struct alloc *alloc);
void plan_forget_openings(struct sched *sched);
struct booking *sched_add_booking(struct sched *sched, struct ticket *ticket);
/* Does nothing if it has none. */
void sched_drop_booking(struct sched *sched, struct ticket *ticket);
/* Keeps the ticket's booking if it still holds and cannot improve, or else finds it one; and enters it. */
void plan_book(struct sched *sched, struct ticket *ticket, struct wish wish, size_t rank, int64_t now);

/* ---- window.c: what is free throughout a span of time ---- */

struct window {
    struct sched *sched;
    struct alloc *own; /* says when, and for whom; and is given the placement */
    int64_t now;
    bool at_once; /* so jobs that should have ended, but have not, are still in the way */
};

/* The holding that a job of the shape would have from `start`, with no placement yet. */
struct alloc alloc_for(const struct shape *shape, struct sched_job *job, int64_t start, size_t rank);
/* The same, into one that is zeroed. */
void alloc_begin(struct alloc *alloc, const struct shape *shape, struct sched_job *job, int64_t start, size_t rank);
/* Keeps its length. */
static inline void alloc_move(struct alloc *alloc, int64_t start)
{
    if (alloc->end != NEVER)
        alloc->end += start - alloc->start;
    alloc->start = start;
}

/* Its jobs are not kept to nodes of its own. Two that are may have been made to overlap. */
static inline bool reserve_lets_roam(const struct sched_reservation *reserve)
{
    return reserve->flexible || !reserve->alloc.placement.count;
}

/* What preempting it would free of the part. */
struct pool alloc_yield(const struct alloc *alloc, const struct part *part, int64_t now);
/* Whether it would only be suspended, or is already. */
bool alloc_stays(const struct alloc *alloc, int64_t now);

bool window_heeds(const struct window *window, const struct alloc *other, int64_t time);
/* To one that is not held, at whatever time. */
bool window_gives_way(const struct window *window, const struct alloc *other);
/* Whether it begins inside the window, after its start. */
bool window_meets(const struct window *window, const struct alloc *other);
void window_fill_pool(const struct window *window, uint32_t index, struct pool *pool);
/* It may be too high. */
uint32_t window_count_gpus(const struct window *window, uint32_t node);
/* A quick look, which may say yes wrongly. */
bool window_might_serve(const struct window *window, uint32_t node, struct need need);
/* The nodes that might serve the demand, with their pools in sched->view if need be. The window must be at once. */
struct room window_room(const struct window *window, const struct demand *demand);
/* Whether the placement is free; limits are left out of account. */
bool window_has_room(const struct window *window);
/* The reservation that keeps the job from `pools`, which it would otherwise fit; or NULL. */
const struct sched_reservation *window_find_reserve(const struct window *window, const struct demand *demand,
                                                    const struct pool *pools);

/* ---- gauges.c: licences and limits ---- */

struct breach {
    bool found;
    const struct limit *limit; /* NULL for a licence */
};

/* Sets the holding's draws from its placement, or from `asked` if that is not NULL. */
void limit_counters_list_uses(const struct sched *sched, struct alloc *alloc, const struct tres_list *asked);
/* A limit that a job of the shape would break even if it were alone, or NULL. */
const struct limit *limit_counters_find_bar(const struct shape *shape);
/* Of those that add up several jobs, by the draws. */
struct breach limit_counters_check(const struct window *window);
/* Places the window's job so that it keeps every limit. On failure, `breach` says whether one was the cause. */
bool limit_counters_place(const struct window *window, const struct demand *demand, struct room room,
                          struct breach *breach);

/* ---- timeline.c: the earliest time at which a job fits ---- */

/* Moves the window to the first time, from its own start and before `before`, at which the demand fits, and places it.
 * Sets *met_limit if a limit or a licence stood in its way. */
bool timeline_find(const struct window *window, const struct demand *demand, int64_t before, bool *met_limit);
/* Whether the node could take any of the demand at some time before `before`. It moves the window. */
bool timeline_node_serves(const struct window *window, const struct demand *demand, struct need need, uint32_t node,
                          int64_t before);

/* ---- victims.c ---- */

/* Finds the fewest running jobs that are in the way of a well-linked placement, which it gives to the window's holding.
 * A placement that is there already is kept if it can be. Lowers *wake to when a job that is spared no longer is. */
bool victims_choose(const struct window *window, const struct demand *demand, struct allocs *victims, int64_t *wake);

/* ---- pass.c ---- */

/* A pass that starts nothing, kept to ask about jobs that are not in the queue. */
struct pass *pass_keep(struct sched *sched, int64_t now);
bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t turn);
void pass_free(struct pass *pass);
