/* A controller with a clock, a network and commits that the test drives. */
#pragma once

#include "daemon/controller/controller.h"
#include "support.h"

#undef CASE
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

enum { USER = 1000, START_S = 1800000000 };

struct caller {
    struct peer *peer;
    struct channel inbox;
};

struct world {
    struct arena arena;
    struct controller_io io;
    struct controller *controller;
    struct store *store;
    const struct batch *batch;
    const struct read_trip *trip;
    bool holds_reads;
    size_t trips; /* that have been run */
    int64_t now_s;
    struct caller user, agent;
};

extern struct world world;
extern const JobSpec plain;

void end_read(void);
void end_commit(void);
void settle(void);
const Message *next(struct caller *caller);
const Message *ask(struct caller *caller, Message *message);
void start(void);
/* As a crash would: whatever has not been committed is lost. */
void stop(void);
int set_up(void **state);
int tear_down(void **state);
Message *submission(const JobSpec *spec, bool repeated);
uint32_t submit(const JobSpec *spec);
Attempt *first_attempt_of(uint32_t job_id);
/* `running` is a job that the node has, or 0. */
void enrol(char *boot_id, uint32_t running);
/* Returns the first order that follows. */
const Order *report_end(uint32_t job_id, JobState state);
const Order *expect_order(Order__KindCase kind, uint32_t job_id);
const JobList *list_jobs(void);
/* One turn of the loop, and any commit that it begins. Returns whether there is more to do at once. */
bool take_turn(void);
void finish_work(void);
uint32_t submit_held(char *indexes);
void connect_caller(struct caller *caller);
void hang_up(struct caller *caller);
/* For all jobs if the id is 0. */
void send_change(struct caller *caller, ChangeJobs__Action action, uint32_t id);
void change(ChangeJobs__Action action, uint32_t id);
