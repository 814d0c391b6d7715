/* Reading --dependency into a job's conditions, and refusing what could not or must not be waited for. */
#pragma once

#include "daemon/controller/auth/call.h"

void conditions_drop(Job *record);
/* Whether they would have the job wait for itself. The record need have only those and the job's ids. */
bool conditions_are_circular(struct controller *controller, const Job *record);
/* Call before conditions_parse(). False if the request must wait for jobs that have left memory to be read. */
bool conditions_have_targets(const struct call *call, const char *text);
/* Replaces the record's conditions. */
bool conditions_parse(struct controller *controller, const char *text, Job *record, struct error *err);
/* Whether one request may give them to so many jobs. */
bool conditions_fit(const Job *record, size_t copies, struct error *err);
void conditions_copy(Job *to, const Job *from);
