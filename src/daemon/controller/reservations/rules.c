#include "daemon/controller/reservations/rules.h"

#include "lib/model/record_flags.h"

#define NOT_SUPPORTED "Requested operation not supported on this system"

static bool refuse(struct draft *draft, const char *text, const char *lead)
{
    error_set(draft->err, "%s", text);
    error_lead(draft->err, "%s", lead);
    return false;
}

/* Only the flags that this request adds are judged, since an earlier release stored some that do not go together. */
static bool check_flags(struct draft *draft)
{
    uint32_t flags = draft->next->flags, before = draft->old ? draft->old->flags : 0, added = flags & ~before;
    uint32_t replacing = RESERVATION_REPLACE | RESERVATION_REPLACE_DOWN, fixed = RESERVATION_STATIC | RESERVATION_MAINT;
    if ((added & RESERVATION_RECURRING) && __builtin_popcount(flags & RESERVATION_RECURRING) > 1)
        return refuse(draft, NOT_SUPPORTED,
                      "Reservation has multiple reoccurring flags. Please specify only one reoccurring flag");
    if ((flags & RESERVATION_TIME_FLOAT) && (flags & RESERVATION_RECURRING))
        return refuse(draft, NOT_SUPPORTED,
                      "Reservation request has mutually exclusive flags. Repeating floating reservations are not "
                      "supported.");
    if (draft->old && ((flags ^ before) & RESERVATION_TIME_FLOAT))
        return FAIL_HINTED(draft->err, "Invalid time specified", "TIME_FLOAT cannot be added or removed");
    if ((flags & RESERVATION_FORCE_START) && !(flags & RESERVATION_RECURRING))
        return FAIL_HINTED(draft->err, NOT_SUPPORTED, "FORCE_START is for a reservation that recurs");
    if ((flags & replacing) && (flags & fixed))
        return refuse(draft, NOT_SUPPORTED,
                      "REPLACE and REPLACE_DOWN flags cannot be used with STATIC_ALLOC or MAINT flags");
    if (!(flags & replacing) || draft->next->is_by_count)
        return true;
    if (draft->old)
        return refuse(draft, NOT_SUPPORTED,
                      "Reservation can't be updated with REPLACE or REPLACE_DOWN flags; they should be updated on a "
                      "NodeCnt reservation");
    return refuse(draft, "Invalid node name specified",
                  "REPLACE or REPLACE_DOWN flags should be used with the NodeCnt reservation option; do not specify "
                  "Nodes");
}

static void mark_choice_of_nodes(struct draft *draft)
{
    Reservation *next = draft->next;
    bool has_count = draft_has_count(draft);
    bool takes_partition = *next->partition && !has_count &&
                           (draft->all_nodes || (!draft->names_nodes && !draft->old && !*next->licenses));
    if (!has_count && !draft->names_nodes && !takes_partition)
        return;
    next->is_by_count = has_count && (!draft->names_nodes || draft->all_nodes);
    next->flags &= ~(RESERVATION_SPEC_NODES | RESERVATION_ALL_NODES | RESERVATION_PART_NODES);
    if (!next->is_by_count)
        next->flags |= RESERVATION_SPEC_NODES;
    if (takes_partition)
        next->flags |= RESERVATION_PART_NODES;
    else if (draft->all_nodes && !has_count)
        next->flags |= RESERVATION_ALL_NODES;
}

static bool has_named_nodes(const struct draft *draft, const struct partition *partition)
{
    const struct numbers own = {(uint32_t *)partition->nodes, partition->node_count};
    VEC_EACH (name, &draft->nodes)
        if (!numbers_has(&own, (uint32_t)cluster_find_node(draft->controller->cluster, *name)))
            return false;
    return true;
}

/* One that is placed by count says which partition its nodes came from. */
static void choose_partition(struct draft *draft)
{
    Reservation *next = draft->next;
    const char *allowed = next->allowed_partitions;
    const struct partition *usual = cluster_find_partition(draft->controller->cluster, "");
    if (*next->partition || draft->all_nodes || draft->old)
        return;
    if (*allowed && *allowed != '-' && !draft->names_nodes)
        record_set_text(&next->partition, arena_copy(&draft->arena, allowed, strcspn(allowed, ",")));
    else if (usual && draft_has_count(draft) && has_named_nodes(draft, usual))
        record_set_text(&next->partition, usual->name);
}

bool draft_settle_flags(struct draft *draft)
{
    const Reservation *next = draft->next, *old = draft->old;
    if (*next->users && *next->groups && !(old && *old->users && *old->groups))
        return FAIL(draft->err, "Reservations can't have users and groups specified, only one or the other");
    choose_partition(draft);
    mark_choice_of_nodes(draft);
    return check_flags(draft);
}
