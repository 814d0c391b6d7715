/* edit_values: puts one of sacctmgr's assignments into an association, a user or a QOS. */
#pragma once

#include "lib/policy/sacctmgr/assignment.h"

/* The key must be one that the record takes. A user's NewName is left to the caller. */
bool edit_association(const struct assignment *edit, Association *association);
bool edit_person(const struct assignment *edit, Person *person);
bool edit_qos(const struct assignment *edit, Qos *qos, bool is_loaded);
bool edit_check_name(const char *kind, const char *name, struct error *err);
