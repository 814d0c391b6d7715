/* edit_values: reads sacctmgr's Key=value into one record. A key may end in + or -, and a value of -1 clears it. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* Each sets `*known` if the key is one of its own. */
bool edit_association(struct editor *editor, Association *association, const Setting *setting, bool *known,
                      struct error *err);
bool edit_person(struct editor *editor, Person *person, const Setting *setting, bool *known, struct error *err);
bool edit_qos(struct editor *editor, Qos *qos, const Setting *setting, bool *known, struct error *err);
bool edit_check_name(const char *kind, const char *name, struct error *err);
