#include "lib/sched/queue/walk.h"

#include <assert.h>

#include "lib/sched/queue/levels.h"

/* What a walk has ruled out of one class or one lane. */
struct skipped {
    uint64_t walk;
    uint64_t last_turn; /* at which any of it was */
    struct size_bounds sizes;
    /* Of a class: what is ruled out for all users but some. */
    struct size_bounds sizes_unless_spared;
    struct numbers spared;
};

enum branch_kind { GATE, ONE_PARKED_LANE, LANES, SHAPES, ONE_SHAPE, REACHED_SHAPE };

struct branch {
    uint64_t turn; /* when it was last looked at; it has nothing earlier */
    uint32_t tier;
    enum branch_kind kind;
    struct turn_tree_item *item;
    const struct lane_queue *lane; /* that it is in; for LANES any of its class, and for a GATE none */
};

struct walk {
    struct ticket_queue *queue;
    const struct books_view *books;
    uint64_t number;
    VEC(struct branch) heap;
    struct branch at;                 /* the turn and tier that it has come to */
    struct side_table classes, lanes; /* of struct skipped */
    VEC(struct ticket *) set_aside;
    VEC(struct shape_queue *) thinned; /* that have had tickets set aside */
};

static void skipped_done(void *record)
{
    struct skipped *skipped = record;
    VEC_FREE(&skipped->sizes);
    VEC_FREE(&skipped->sizes_unless_spared);
    numbers_done(&skipped->spared);
}

struct walk *walk_new(struct ticket_queue *queue, const struct books_view *books)
{
    struct walk *walk = xcalloc(1, sizeof(*walk));
    walk->queue = queue;
    walk->books = books;
    walk->classes = side_table_for(sizeof(struct skipped), skipped_done);
    walk->lanes = side_table_for(sizeof(struct skipped), skipped_done);
    return walk;
}

void walk_free(struct walk *walk)
{
    side_table_done(&walk->classes);
    side_table_done(&walk->lanes);
    VEC_FREE(&walk->heap);
    VEC_FREE(&walk->set_aside);
    VEC_FREE(&walk->thinned);
    free(walk);
}

/* ---- The heap. It holds its branches by value, since a walk does little else than sift them. ---- */

static bool is_before(const struct branch *a, const struct branch *b)
{
    return a->tier != b->tier ? a->tier > b->tier : a->turn < b->turn;
}

static void push(struct walk *walk, struct branch branch)
{
    if (branch.turn == NO_TURN)
        return;
    size_t index = walk->heap.count;
    VEC_PUSH(&walk->heap, branch);
    for (; index && is_before(&branch, &walk->heap.items[(index - 1) / 2]); index = (index - 1) / 2)
        walk->heap.items[index] = walk->heap.items[(index - 1) / 2];
    walk->heap.items[index] = branch;
}

/* One with no turn takes the first away. */
static void replace_first(struct walk *walk, struct branch branch)
{
    struct branch *heap = walk->heap.items;
    size_t index = 0;
    if (branch.turn == NO_TURN)
        branch = heap[--walk->heap.count];
    for (size_t child; (child = 2 * index + 1) < walk->heap.count; index = child) {
        if (child + 1 < walk->heap.count && is_before(&heap[child + 1], &heap[child]))
            child++;
        if (!is_before(&heap[child], &branch))
            break;
        heap[index] = heap[child];
    }
    heap[index] = branch;
}

/* ---- Branches ---- */

static struct lane_queue *lane_at(struct turn_tree_item *item)
{
    return CONTAINER_OF(item, struct lane_queue, in_class);
}

static struct lane_queue *parked_lane_at(struct turn_tree_item *item)
{
    return CONTAINER_OF(item, struct lane_queue, in_gate);
}

static struct shape_queue *shape_at(struct turn_tree_item *item)
{
    return CONTAINER_OF(item, struct shape_queue, in_lane);
}

static const struct skipped *find_skipped(const struct walk *walk, const struct side_table *table,
                                          struct side_slot slot)
{
    const struct skipped *skipped = side_table_find(table, slot);
    return skipped && skipped->walk == walk->number ? skipped : NULL;
}

static bool rules_out(const struct skipped *skipped, struct shape_size size)
{
    return skipped && size_bounds_rule_out(&skipped->sizes, size);
}

static bool rules_out_user(const struct skipped *of_class, struct shape_size size, uint32_t uid)
{
    return of_class && size_bounds_rule_out(&of_class->sizes_unless_spared, size) &&
           !numbers_has(&of_class->spared, uid);
}

static bool is_ruled_out(const struct walk *walk, const struct branch *branch)
{
    const struct turn_tree_item *item = branch->item;
    const struct lane_queue *lane = branch->lane;
    struct shape_size size = branch->kind == ONE_SHAPE ? item->standing.size : item->branch.least;
    const struct skipped *of_class = find_skipped(walk, &walk->classes, lane->class_slot);
    if (rules_out(of_class, size))
        return true;
    if (branch->kind == LANES)
        return false;
    return rules_out_user(of_class, size, lane->uid) || rules_out(find_skipped(walk, &walk->lanes, lane->slot), size);
}

static bool is_shut(const struct walk *walk, const struct gate *gate, struct shape_size size)
{
    double sum = alloc_index_counter(&walk->books->held, gate->counter)->sum;
    return size.mem_mb > gate_size(MAX(sum, 0)).mem_mb;
}

static uint64_t turn_at_gate(const struct walk *walk, const struct branch *branch)
{
    static const struct tree_offsets no_offsets;
    const struct turn_tree_item *item = branch->item;
    if (is_shut(walk, parked_lane_at(branch->item)->gate,
                branch->kind == GATE ? item->branch.least : item->standing.size))
        return NO_TURN;
    return branch->kind == GATE ? turn_tree_first_turn(item, &no_offsets) : turn_tree_own_turn(item, &no_offsets);
}

/* NO_TURN if nothing in it is left to give. */
static uint64_t present_turn(const struct walk *walk, const struct branch *branch)
{
    static const struct tree_offsets no_offsets;
    if (branch->kind == GATE || branch->kind == ONE_PARKED_LANE)
        return turn_at_gate(walk, branch);
    if (branch->kind == LANES)
        return is_ruled_out(walk, branch) ? NO_TURN : turn_tree_first_turn(branch->item, &no_offsets);

    const struct shape_queue *shape_queue = shape_at(branch->item);
    if (branch->kind == REACHED_SHAPE)
        return shape_queue->left_in == walk->number ? NO_TURN : shape_queue_turn(walk->queue, shape_queue);
    if (is_ruled_out(walk, branch))
        return NO_TURN;
    if (branch->kind == SHAPES)
        return turn_tree_first_turn(branch->item, &branch->lane->offsets);
    if (shape_queue->reached_in == walk->number)
        return NO_TURN;
    return turn_tree_own_turn(branch->item, &branch->lane->offsets);
}

/* `item` may be NULL. */
static struct branch part_of(const struct walk *walk, struct branch whole, enum branch_kind kind,
                             struct turn_tree_item *item)
{
    whole.kind = kind;
    whole.item = item;
    whole.turn = item ? present_turn(walk, &whole) : NO_TURN;
    return whole;
}

static struct branch reached(const struct walk *walk, const struct shape *shape)
{
    struct shape_queue *shape_queue = find_shape_queue(walk->queue, shape);
    return part_of(walk, (struct branch){.tier = shape_partition(shape)->tier}, REACHED_SHAPE, &shape_queue->in_lane);
}

/* The item itself, without those below it. */
static struct branch top_of(const struct walk *walk, struct branch branch)
{
    if (branch.kind != LANES)
        return part_of(walk, branch, branch.kind == GATE ? ONE_PARKED_LANE : ONE_SHAPE, branch.item);
    branch.lane = lane_at(branch.item);
    return part_of(walk, branch, SHAPES, branch.item->has_standing ? branch.lane->shapes.root : NULL);
}

/* Puts the parts of the first branch in its place, and so on with any part that is still first. */
static void split_first(struct walk *walk)
{
    struct branch whole = walk->heap.items[0];
    uint64_t turn = whole.turn;
    while (whole.turn == turn && (whole.kind == GATE || whole.kind == LANES || whole.kind == SHAPES)) {
        struct branch parts[] = {
            top_of(walk, whole),
            part_of(walk, whole, whole.kind, whole.item->children[0]),
            part_of(walk, whole, whole.kind, whole.item->children[1]),
        };
        size_t earliest = parts[1].turn < parts[0].turn;
        if (parts[2].turn < parts[earliest].turn)
            earliest = 2;
        /* None of them comes before the whole, so that stays on top. */
        for (size_t i = 0; i < COUNT(parts); i++) {
            parts[i].turn = MAX(parts[i].turn, turn);
            if (i != earliest)
                push(walk, parts[i]);
        }
        whole = parts[earliest];
        *walk->books->effort += EFFORT_OF_A_BRANCH;
    }
    replace_first(walk, whole);
}

/* The walk may have got past the lane's place in its class, so it comes to the lane's shapes from here. */
static void let_first_through(struct walk *walk)
{
    struct branch branch = walk->heap.items[0];
    struct lane_queue *lane = parked_lane_at(branch.item);
    lane_unpark(walk->queue, lane);
    lane_update(lane);
    branch.lane = lane;
    *walk->books->effort += EFFORT_OF_A_TURN;
    replace_first(walk, part_of(walk, branch, SHAPES, lane->shapes.root));
}

void walk_begin(struct walk *walk)
{
    walk->number = ++walk->queue->walks;
    walk->at = (struct branch){.tier = UINT32_MAX};
    VEC_EACH (item, &walk->queue->waiting_classes) {
        const struct class_queue *class_queue = CONTAINER_OF(*item, struct class_queue, in_queue);
        struct branch all = {.tier = class_queue->partition->tier, .lane = lane_at(class_queue->lanes.root)};
        push(walk, part_of(walk, all, LANES, class_queue->lanes.root));
    }
    VEC_EACH (gate, &walk->queue->gates)
        push(walk, part_of(walk, (struct branch){.tier = (*gate)->partition->tier}, GATE, (*gate)->lanes.root));
}

void walk_insist_on(struct walk *walk, const struct shape *shape)
{
    struct shape_queue *shape_queue = find_shape_queue(walk->queue, shape);
    struct branch branch = reached(walk, shape);
    if (shape_queue->reached_in == walk->number || is_before(&branch, &walk->at))
        return;
    shape_queue->reached_in = walk->number;
    push(walk, branch);
}

/* Of the job's tickets that have the turn that the walk is at, the one that it lists first. */
static struct ticket *first_choice(struct walk *walk, struct sched_job *job)
{
    for (struct ticket *ticket = job->tickets;; ticket++) {
        struct branch branch = reached(walk, ticket->shape);
        if (branch.tier == walk->at.tier && branch.turn == walk->at.turn) {
            walk_insist_on(walk, ticket->shape);
            return ticket;
        }
    }
}

struct ticket *walk_next(struct walk *walk)
{
    while (walk->heap.count) {
        struct branch first = walk->heap.items[0];
        uint64_t turn = present_turn(walk, &first);
        if (turn > first.turn || (turn < first.turn && first.kind == REACHED_SHAPE)) {
            first.turn = turn;
            replace_first(walk, first);
        } else if (first.kind == ONE_SHAPE) {
            shape_at(first.item)->reached_in = walk->number;
            replace_first(walk, part_of(walk, first, REACHED_SHAPE, first.item));
        } else if (first.kind == ONE_PARKED_LANE) {
            let_first_through(walk);
        } else if (first.kind != REACHED_SHAPE) {
            split_first(walk);
        } else {
            struct ticket *ticket = first_ticket(shape_at(first.item));
            walk->at = first;
            return ticket->is_first_choice ? ticket : first_choice(walk, ticket->job);
        }
    }
    return NULL;
}

void walk_set_aside(struct walk *walk, struct ticket *ticket)
{
    struct shape_queue *shape_queue = find_shape_queue(walk->queue, ticket->shape);
    heap_remove(&shape_queue->tickets, &ticket->item);
    VEC_PUSH(&walk->set_aside, ticket);
    VEC_PUSH(&walk->thinned, shape_queue);
}

void walk_leave_shape(struct walk *walk, const struct shape *shape)
{
    find_shape_queue(walk->queue, shape)->left_in = walk->number;
}

void walk_forget_job(struct walk *walk, const struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++)
        if (!job->tickets[i].item.place)
            VEC_DROP(&walk->set_aside, &job->tickets[i]);
}

void walk_end(struct walk *walk)
{
    VEC_EACH (ticket, &walk->set_aside)
        heap_put(&find_shape_queue(walk->queue, (*ticket)->shape)->tickets, &(*ticket)->item, (*ticket)->item.key);
    /* A shape's standing was left as it was, unless one of its jobs has gone meanwhile. */
    VEC_EACH (entry, &walk->thinned) {
        const struct ticket *first = first_ticket(*entry);
        const struct turn_tree_item *item = &(*entry)->in_lane;
        if (!first || !item->has_standing || item->standing.id != ticket_job_id(first))
            shape_queue_update(walk->queue, *entry);
    }
    lanes_enter_gates(walk->queue);
    walk->set_aside.count = 0;
    walk->thinned.count = 0;
    walk->heap.count = 0;
}

/* ---- Skipping ---- */

static struct skipped *add_to_skipped(struct walk *walk, const struct shape *shape, enum walk_scope scope)
{
    struct skipped *skipped = scope == IN_LANE ? side_table_at(&walk->lanes, shape_slot_of_lane(shape))
                                               : side_table_at(&walk->classes, shape_slot_of_class(shape));
    if (skipped->walk != walk->number) {
        skipped->sizes.count = 0;
        skipped->sizes_unless_spared.count = 0;
        skipped->spared.count = 0;
    }
    skipped->walk = walk->number;
    skipped->last_turn = walk->at.turn;
    return skipped;
}

void walk_skip_larger(struct walk *walk, const struct shape *shape, enum walk_scope scope, struct shape_size size)
{
    size_bounds_add(&add_to_skipped(walk, shape, scope)->sizes, size);
}

void walk_skip_other_users(struct walk *walk, const struct shape *shape, struct shape_size size,
                           const struct numbers *spared)
{
    struct skipped *skipped = add_to_skipped(walk, shape, IN_CLASS);
    assert(!skipped->sizes_unless_spared.count);
    size_bounds_add(&skipped->sizes_unless_spared, size);
    VEC_EACH (uid, spared)
        VEC_PUSH(&skipped->spared, *uid);
}

struct shape_size walk_least_size(const struct walk *walk, const struct shape *shape, enum walk_scope scope)
{
    const struct lane_queue *lane = find_shape_queue(walk->queue, shape)->lane;
    struct shape_size least = (scope == IN_LANE ? lane->shapes : lane->class_queue->lanes).root->branch.least;
    return shape_size_least(least, shape_size(shape));
}

bool walk_has_others(const struct walk *walk, const struct shape *shape, enum walk_scope scope)
{
    const struct lane_queue *lane = find_shape_queue(walk->queue, shape)->lane;
    const struct turn_tree_item *item = &lane->in_class;
    return lane->shape_count > 1 || (scope == IN_CLASS && (item->parent || item->children[0] || item->children[1]));
}

bool walk_would_have_skipped(const struct walk *walk, const struct shape *shape)
{
    const struct lane_queue *lane = find_shape_queue(walk->queue, shape)->lane;
    if (lane->parked_at)
        return is_shut(walk, lane->parked_at, gate_size(lane->parked_above));
    const struct skipped *skipped = find_skipped(walk, &walk->classes, shape_slot_of_class(shape));
    bool is_covered = rules_out(skipped, shape_size(shape)) || rules_out_user(skipped, shape_size(shape), lane->uid);
    return is_covered && ticket_queue_turn_of_shape(walk->queue, shape) > skipped->last_turn;
}
