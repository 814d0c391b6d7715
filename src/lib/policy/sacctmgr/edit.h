/* sacctmgr's changes to the accounts. */
#pragma once

#include "lib/model/cluster.pb-c.h"
#include "lib/policy/tree.h"

/* Set the first three fields, and index a copy of the accounts: after a refusal, that copy is not to be used. */
struct editor {
    const struct cluster *cluster;
    const char *caller;
    Person__Level level; /* with None, only the accounts that the caller coordinates can be changed */
    struct tree tree;
    struct arena arena;
    struct buf report;   /* what was done, in sacctmgr's words */
    struct buf warnings; /* whole lines */
    size_t changes;
    size_t own_defaults;       /* of those, how many only chose the caller's default account */
    bool ignores_coordinators; /* DisableCoordDBD */
    struct words resets;       /* the meters that are to start again from 0 */
};

void editor_done(struct editor *editor);

bool editor_apply(struct editor *editor, const AccountChange *change, struct error *err);
/* Call last: checks all that must hold between the records. */
bool editor_finish(struct editor *editor, struct error *err);

/* New accounts, in use, from the text of a `sacctmgr dump`; NULL if any of it is refused. */
Accounts *accounts_from_dump(const struct cluster *cluster, const char *text, struct error *err);

/* sacctmgr's conditions, for one kind of record. Each is a list, or "" for any. */
struct selection {
    const char *accounts, *users, *partitions, *parents, *qos, *ids, *clusters;
    const char *descriptions, *organizations, *default_accounts, *levels, *default_qos;
};

bool selection_read(struct arena *arena, AccountChange__Entity entity, Setting *const *where, size_t count,
                    struct selection *selection, struct error *err);
bool selects_association(const struct selection *selection, const struct tree *tree, const Association *association);
bool selects_qos(const struct selection *selection, const Qos *qos);

/* ---- For edit.c ---- */

/* Each sets `*known` if the key is one of its own. */
bool edit_association(struct editor *editor, Association *association, const Setting *setting, bool *known,
                      struct error *err);
bool edit_person(struct editor *editor, Person *person, const Setting *setting, bool *known, struct error *err);
bool edit_qos(struct editor *editor, Qos *qos, const Setting *setting, bool *known, struct error *err);
bool edit_check_name(const char *kind, const char *name, struct error *err);
