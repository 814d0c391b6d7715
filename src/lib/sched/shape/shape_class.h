/* shape_class: groups the shapes for which one's failure speaks for the others.
 *
 * Shapes of one class differ only in their size, which is time and memory, and in their owner. Once a job has found no
 * room, no later job of its class that is at least as large can find any. So a pass tries only a few shapes of each
 * class, however many jobs wait.
 *
 * Assumes: apart from limits, a job's owner makes no difference to where it fits, except through the facts in
 * struct class_facts. A rule that breaks this, such as keeping a node for one user, must add a field there.
 * Emptied by: the last shape's shape_classes_put(). */
#pragma once

#include "lib/sched/shape/shape_facts.h"
#include "lib/sched/shape/shape_size.h"
#include "lib/sched/side_table.h"

struct shape_classes;
struct shape_class;

struct shape_classes *shape_classes_new(void);
/* Frees the classes that are left too. */
void shape_classes_free(struct shape_classes *classes);

struct shape_class *shape_classes_get(struct shape_classes *classes, const struct shape_facts *facts);
void shape_classes_put(struct shape_classes *classes, struct shape_class *shape_class);

struct side_slot shape_class_slot(const struct shape_class *shape_class);
/* What the class leaves open of a request. */
struct shape_size shape_size_of(const struct request *request);
