/* What is remembered about a job that has many conditions, so that news of one costs nothing for the others.
 *
 * Such a job's record is large, so it is not stored again for each condition that is met. After a restart, those that
 * were not stored are found to be met again. That holds only while the jobs that met them stay as they were, so the
 * record is stored before one of those is requeued or purged. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* A condition's number is its index in the record when the watch was made. */
struct watch {
    struct job *job;
    struct numbers numbers;      /* as the record's conditions */
    uint32_t unseen, unseen_end; /* the range of those that have never been checked */
    struct numbers due;          /* to be checked at the next review */
    struct numbers delayed;      /* to be checked once it is `delayed_until` */
    int64_t delayed_until;
    size_t failed;
    struct numbers unstored; /* the jobs whose conditions have changed since it was last touched for them */
};

struct watches *watches_new(void);
void watches_free(struct watches *watches);

/* The job's watch. All the conditions of a new one are due. */
struct watch *watch_open(struct controller *controller, struct job *job);
/* Has the job stored if enough has changed, and ends the watch if few conditions are left. */
void watch_close(struct controller *controller, struct watch *watch);
/* Call when the job's conditions are replaced, or it no longer waits. It may have no watch. */
void watch_end(struct controller *controller, const struct job *job);
/* Any number will do: a wrong one only costs a check. */
void watch_note_news(struct controller *controller, const struct job *job, uint32_t number);

/* Has the jobs stored that lack a change which came of this submission, or of any if it is NULL. */
void watches_store(struct controller *controller, const struct submission *submission);
