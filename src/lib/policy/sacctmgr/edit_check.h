/* edit_check: the rules that must hold between the records of the accounts, once all changes have been made.
 *
 * Every QOS that is named exists, no QOS preempts itself, and each default account and default QOS can be used. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* It also drops the users who are in no account. */
bool edit_check_accounts(struct editor *editor, struct error *err);
