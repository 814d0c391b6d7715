/* admission: which association and QOS a job gets, and whether its user may use them.
 *
 * This is where AccountingStorageEnforce and a partition's AllowAccounts, DenyAccounts, AllowQos and DenyQos are kept.
 * Nothing here changes the policy. */
#pragma once

#include "lib/policy/policy.h"

/* NULL if the user has no association there, or none that an administrator made. An account of "" is the user's
 * default account. */
const Association *policy_association(const struct policy *policy, const char *user, const char *account,
                                      const char *partition);

/* The name of the QOS that the spec asks for, or gets by default. `association` may be NULL. The list of the QOS that
 * the association may use goes to `allowed`, and the result may point into it. */
const char *policy_choose_qos(const struct policy *policy, const JobSpec *spec, const Association *association,
                              struct buf *allowed);

/* Whether the spec's user may use its account and QOS in the partition. None, or the reason for a job to wait. */
Reason policy_admits(const struct policy *policy, const JobSpec *spec, const struct partition *partition,
                     struct error *err);

/* Names the account, QOS and wckey that a heap record left to the defaults. */
void policy_fill_defaults(const struct policy *policy, JobSpec *spec, const struct partition *partition);
