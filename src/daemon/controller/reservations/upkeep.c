#include "daemon/controller/reservations/upkeep.h"

#include "daemon/controller/reservations/expiry.h"
#include "daemon/controller/reservations/place.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/base/log.h"

/* A swap looks at every node, so a turn has only a few. One that finds no node waits for jobs to end. */
enum { SWAPS_IN_A_TURN = 8, RETRY_S = 10 };

static bool is_to_be_swapped(const struct controller *controller, const Reservation *reservation, const char *name)
{
    const struct live_node *node = node_find(controller, name);
    if (!node)
        return false;
    if (node->status->down || node->status->drain)
        return true;
    return (reservation->flags & RESERVATION_REPLACE) && reservation->start_time <= now_s(controller) &&
           node->jobs.count;
}

static int by_node(const void *a, const void *b)
{
    return text_compare_natural((*(NodeAlloc *const *)a)->node, (*(NodeAlloc *const *)b)->node);
}

static bool swap(struct controller *controller, Reservation *reservation, size_t index)
{
    SCOPED(draft, draft);
    struct error unused;
    NodeAlloc *old = reservation->node_allocs[index];
    draft = (struct draft){controller, reservation, record_clone(reservation), .err = &unused};
    draft.next->flags &= ~(RESERVATION_IGNORE_JOBS | RESERVATION_OVERLAP);
    if (!draft_add_like(&draft, old))
        return false;
    reservation->node_allocs[index] = draft.next->node_allocs[--draft.next->n_node_allocs];
    log_line("reservation %s has %s in place of %s", reservation->name, reservation->node_allocs[index]->node,
             old->node);
    record_free(old);
    return true;
}

/* Returns when to look again. */
static int64_t swap_nodes(struct controller *controller, Reservation *reservation)
{
    int64_t next = NEVER;
    size_t swaps = 0;
    for (size_t i = 0; i < reservation->n_node_allocs && next == NEVER; i++) {
        if (!is_to_be_swapped(controller, reservation, reservation->node_allocs[i]->node))
            continue;
        if (!swap(controller, reservation, i))
            next = now_s(controller) + RETRY_S;
        else if (++swaps == SWAPS_IN_A_TURN)
            next = now_s(controller);
    }
    if (swaps) {
        sort(reservation->node_allocs, reservation->n_node_allocs, sizeof(NodeAlloc *), by_node);
        reservation_changed(controller, reservation->name);
    }
    return next;
}

static void follow_partition(struct controller *controller, Reservation *reservation)
{
    const struct cluster *cluster = controller->cluster;
    const struct partition *partition = cluster_find_partition(cluster, reservation->partition);
    bool is_same = !partition || partition->node_count == reservation->n_node_allocs;
    for (size_t i = 0; partition && is_same && i < partition->node_count; i++)
        is_same = streq(cluster->nodes.items[partition->nodes[i]].name, reservation->node_allocs[i]->node);
    if (is_same || !partition->node_count) /* one with no nodes would let its jobs run anywhere */
        return;
    while (reservation->n_node_allocs)
        record_free(reservation->node_allocs[--reservation->n_node_allocs]);
    for (size_t i = 0; i < partition->node_count; i++)
        reservation_add_whole_node(reservation, &cluster->nodes.items[partition->nodes[i]]);
    reservation_changed(controller, reservation->name);
}

int64_t reservations_renew_nodes(struct controller *controller)
{
    const Reservations *all = reservations_all(controller);
    int64_t next = NEVER;
    for (size_t i = 0; i < all->n_list; i++) {
        Reservation *reservation = all->list[i];
        int64_t due = NEVER;
        if ((reservation->flags & RESERVATION_PART_NODES) && *reservation->partition)
            follow_partition(controller, reservation);
        else if (reservation->is_by_count && !(reservation->flags & (RESERVATION_STATIC | RESERVATION_MAINT)))
            due = swap_nodes(controller, reservation);
        next = MIN(next, due);
    }
    return next;
}
