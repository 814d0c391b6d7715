/* The counts that sdiag and the metrics show. They are not stored, and start again with the controller. */
#pragma once

#include "daemon/controller/core/context.h"

struct statistics *statistics_new(int64_t now);
void statistics_free(struct statistics *statistics);

void statistics_reset(struct controller *controller);
const Statistics *statistics_so_far(const struct controller *controller);

void statistics_count_call(struct controller *controller, Message__BodyCase kind, uid_t uid, int64_t took_us);
void statistics_count_submitted(struct controller *controller, size_t jobs);
void statistics_count_start(struct controller *controller, const Job *record);
void statistics_count_end(struct controller *controller, const Job *record);
void statistics_count_pass(struct controller *controller, int64_t took_us);
/* False if a hold of that length could be the longest in neither way. */
bool statistics_would_count_hold(const struct controller *controller, int64_t held_us);
void statistics_count_hold(struct controller *controller, const char *cause, int64_t held_us, int64_t on_cpu_us);
