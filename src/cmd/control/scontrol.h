/* The parts of scontrol. Each command takes the words after its name, and returns the exit status. */
#pragma once

#include "lib/client/client.h"

struct scontrol {
    struct client client;
    const char *clusters;
    bool one_line, details, all, json;
};

int scontrol_show(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_update(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_create(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_delete(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_reserve(struct scontrol *scontrol, ChangeReservation__Verb verb, const char *const *words, size_t count);

/* Reads a list of whole jobs. False, having said why, if any is malformed. */
bool scontrol_read_ids(struct scontrol *scontrol, const char *ids, JobFilter *filter);
/* Sends the request for the filter's jobs, and prints what failed. */
int scontrol_change_jobs(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter);
/* Prints a Done's notes. */
void scontrol_print_notes(const Done *done);
