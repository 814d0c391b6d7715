#include "lib/policy/sacctmgr/edit_rights.h"

bool may_touch(const struct applying *applying, const Association *association)
{
    if (applying->editor->level)
        return true;
    if (applying->editor->ignores_coordinators)
        return REFUSE(applying->err, ERR_ACCESS_DENIED,
                      "only an operator can do this, since slurmdbd.conf has DisableCoordDBD");
    if (tree_coordinates(applying->tree, applying->editor->caller, association))
        return true;
    return REFUSE(applying->err, ERR_ACCESS_DENIED,
                  "only an operator, or a coordinator of the account above, can do this");
}

bool may_edit(const struct applying *applying, const Association *association)
{
    return may_touch(applying, association ? tree_parent(applying->tree, association) : NULL);
}
