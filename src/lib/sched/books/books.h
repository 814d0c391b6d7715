/* books: what each node has, and what is held, booked and reserved there.
 *
 * The books record decisions and make none. They guarantee that:
 *
 *   - what is free on a node is what is in service there, less what running jobs hold;
 *   - the indexes of allocs and the free index agree with that;
 *   - the change log hears of every change, except the removal of a booking, which its owner notes.
 *
 * Running jobs may hold more than a node has: after a GPU fails, a job resumes or the config changes. What is free is
 * then never below nothing.
 *
 * Everything above this module reads the books through one constant view, and changes them only by the calls below. */
#pragma once

#include "lib/sched/books/alloc_index.h"
#include "lib/sched/books/change_log.h"
#include "lib/sched/books/effort.h"
#include "lib/sched/books/free_index.h"
#include "lib/sched/books/limit_uses.h"

struct books;

struct books_view {
    const struct cluster *cluster;
    /* For each node: */
    const struct pool *whole;   /* all that jobs may have of it */
    const struct pool *serving; /* the same, without the GPUs that are out of service */
    const struct pool *free;
    const bool *usable;
    const enum node_sleep *sleep;
    const struct free_summary *summaries;
    const struct node *const *placed_nodes; /* as placement is to see them; see struct demand */

    struct alloc_index held;   /* running jobs */
    struct alloc_index booked; /* bookings and reservations */
    struct allocs yielding;    /* the running jobs that are suspended for a preemptor */
    VEC(struct sched_reservation *) reservations;
    size_t reservation_numbers;    /* above that of any reservation */
    struct free_index *free_index; /* to make lists with */
    uint64_t *effort;              /* for whoever searches to add to */
    bool has_unenforced_gpus;
    bool is_naive; /* no module may take a short cut */
};

/* No node is usable at first. */
struct books *books_new(const struct cluster *cluster);
/* Books with the same nodes and reservations, and no jobs or bookings. The original must not change while they live. An
 * alloc that is a reservation, or runs in one, still names the original's. */
struct books *books_new_like(const struct books *original);
/* Frees the reservations too, and the allocs of any jobs that still run. */
void books_free(struct books *books);
void books_be_naive(struct books *books);

/* Both last as long as the books, and stay up to date. */
const struct books_view *books_view(const struct books *books);
struct change_log *books_changes(const struct books *books);

/* Takes over the placement. A reservation that has the same name already is changed, and keeps its address. */
void books_put_reservation(struct books *books, const struct sched_reservation *reservation);
/* Running jobs go on outside it. Shapes may still point to it, so it is kept until books_forget_reservations(). */
void books_end_reservation(struct books *books, const char *name);
void books_forget_reservations(struct books *books);
/* NULL if there is none. */
const struct sched_reservation *books_find_reservation(const struct books_view *books, const char *name);

/* Call when the cluster's nodes have changed in what placement sees of them. */
void books_renew_nodes(struct books *books);

/* Each returns whether anything has changed. */
bool books_set_usable(struct books *books, uint32_t node, bool is_usable);
bool books_set_sleep(struct books *books, uint32_t node, enum node_sleep sleep);
bool books_set_gpus_out(struct books *books, uint32_t node, uint64_t gpus);

/* Makes job->alloc from `alloc`, whose memory it takes over. */
void books_hold(struct books *books, struct sched_job *job, const struct alloc *alloc);
/* Frees job->alloc. */
void books_release(struct books *books, struct sched_job *job);
/* These four take a running job's alloc. */
void books_set_rules(struct books *books, struct alloc *alloc, const struct assoc_policy *assoc_policy,
                     const struct sched_reservation *reservation);
void books_set_end(struct books *books, struct alloc *alloc, int64_t end);
void books_set_lending(struct books *books, struct alloc *alloc, bool lends_cpus);
void books_set_yielding(struct books *books, struct alloc *alloc, bool yields_cpus);

/* The books borrow a booking's alloc, which must not change until it is removed. */
void books_add_booking(struct books *books, struct alloc *alloc);
void books_remove_booking(struct books *books, struct alloc *alloc);

/* Whether any job has a part of a GPU, or is booked for one. */
static inline bool books_have_parts(const struct books_view *books)
{
    return books->held.by_gpu_company[GPU_COMPANY__NO_PART] < books->held.all.count ||
           books->booked.by_gpu_company[GPU_COMPANY__NO_PART] < books->booked.all.count;
}

static inline bool books_have_gpu_company(const struct books_view *books, const struct tenancy *own, GpuCompany company)
{
    return own->gpu_company == company || books->held.by_gpu_company[company] || books->booked.by_gpu_company[company];
}

/* Whether RULE_GPU_COMPANY can close any GPU to a job with those terms. */
static inline bool books_may_close_gpus_to(const struct books_view *books, const struct tenancy *own)
{
    return own->gpu_company &&
           (books_have_gpu_company(books, own, GPU_COMPANY__OWN_USER) ||
            (books->has_unenforced_gpus && books_have_gpu_company(books, own, GPU_COMPANY__ANY_USER_IF_ENFORCED)));
}

/* Whether any other rule of occupancy.h can make a difference to the tenant. */
static inline bool books_have_node_terms_for(const struct books_view *books, const struct tenant *tenant)
{
    return tenant_has_terms(tenant) || books->held.sharers || books->held.keepers || books->booked.sharers ||
           books->booked.keepers;
}

/* Whether any rule at all can: anywhere, and on one node. */
static inline bool books_have_terms_for(const struct books_view *books, const struct tenant *tenant)
{
    return books_have_node_terms_for(books, tenant) || books_may_close_gpus_to(books, &tenant->terms);
}
/* Whether only RULE_GPU_COMPANY can. books_fill_open() then says what is free for the tenant, with no need to add up
 * the node's jobs. */
static inline bool books_bind_by_gpus_alone(const struct books_view *books, const struct tenant *tenant)
{
    return !books_have_node_terms_for(books, tenant) && !books->is_naive;
}
void books_fill_open(const struct books_view *books, const struct tenant *tenant, uint32_t node, struct pool *pool);
bool books_node_has_terms_for(const struct books_view *books, const struct tenant *tenant, uint32_t node);
/* Whether it can make any difference whose job the request is. */
static inline bool books_tell_users_apart(const struct books_view *books, const struct request *request)
{
    return request->tenancy.keeps_out_users || books->held.keepers || books->booked.keepers ||
           books_may_close_gpus_to(books, &request->tenancy);
}

/* Adds the node's running jobs. `without` is as below. */
void books_add_held(const struct books_view *books, uint32_t node, const struct numbers *without,
                    struct occupancy *occupancy);
/* Takes from `pool` what the running jobs keep from the tenant under those rules. `without` has the ascending ids of
 * jobs to leave out, or is NULL. */
void books_take_held(const struct books_view *books, const struct tenant *tenant, unsigned rules, uint32_t node,
                     const struct numbers *without, struct pool *pool);

/* Whether the demand fits what is free now, with bookings, reservations and limits left out of account: for a user whom
 * no node is closed to, and for that very user. */
bool books_fit_free(const struct books_view *books, const struct demand *demand);
bool books_fit_free_for(const struct books_view *books, const struct demand *demand, uint32_t uid);
/* A user who has no job. */
#define NO_SUCH_USER UINT32_MAX
/* Lists, ascending, the users for whom the demand could fit what is free where it does not for NO_SUCH_USER, whatever
 * its memory or its part of a GPU. */
void books_list_users_with_room(const struct books_view *books, const struct demand *demand, struct numbers *uids);
/* Places the demand as if the cluster were empty, every node usable, and no job had come before. */
bool books_place_on_whole(const struct books_view *books, const struct demand *demand, struct placement *placement);

/* Asserts the guarantees above. */
void books_check(const struct books *books);
