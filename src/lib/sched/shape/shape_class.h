/* shape_class: groups the shapes for which one's failure speaks for the others.
 *
 * Shapes of one class differ only in their size, which is time, memory and any part of a GPU, and in their owner. Once
 * a job has found no room, no later job of its class that is at least as large can find any. So a pass tries only a few
 * shapes of each class, however many jobs wait.
 *
 * A class is divided into lanes. Shapes of one lane differ only in size: they have one owner, and limits count the same
 * of them but for memory and that part. So a limit that stops one stops the larger ones, and fair share moves them all
 * together.
 *
 * Assumes: apart from limits, a job's owner makes no difference to where it fits, except through the facts in
 * struct class_facts. That does not hold while nodes are kept for one user (books_tell_users_apart()), so a failure
 * may then speak only for its lane. */
#pragma once

#include "lib/sched/shape/interned.h"
#include "lib/sched/shape/shape_facts.h"
#include "lib/sched/shape/shape_size.h"

/* Zeroed means empty. */
struct shape_groups {
    struct intern_table classes, lanes, amounts;
};

/* The groups that one shape is in. */
struct membership {
    struct interned *shape_class, *lane;
    struct interned *amounts; /* what it asks for, with memory for each MB of the request's, parts of GPUs as 1 each,
                                 and no billing */
};

void shape_groups_done(struct shape_groups *groups);

/* `asked` is what a job of the shape asks for. It is overwritten. */
struct membership shape_groups_join(struct shape_groups *groups, const struct shape_facts *facts,
                                    struct tres_list *asked);
/* For a heterogeneous job, which goes by the member `last`. Its class and its lane have no plain shape in them. */
struct membership shape_groups_join_het(struct shape_groups *groups, const struct membership *last,
                                        const struct membership *members, size_t count);
void shape_groups_leave(struct shape_groups *groups, const struct membership *membership);

/* Fills an empty list with what a member that has these facts asks for. */
void membership_list_tres(const struct membership *membership, const struct shape_facts *facts, struct tres_list *list);

/* What the class leaves open of a request. */
struct shape_size shape_size_of(const struct request *request);
void request_set_size(struct request *request, struct shape_size size);
/* Appends bytes that are equal only for requests that differ in nothing but size. */
void request_add_sizeless_key(struct buf *key, const struct request *request);
