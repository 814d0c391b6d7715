/* What an association or a QOS has used, with decay. A meter is brought up to date only when its rate changes or
 * someone reads it, so it costs nothing in between. */
#pragma once

#include "lib/model/policy.pb-c.h"
#include "lib/model/tres.h"

#define BILLED ""
#define WALL "wall"

struct tally {
    char what[TRES_NAME_SIZE]; /* a resource, WALL or BILLED */
    double seconds, rate;
    const struct meter *meter;
};

struct meter_name {
    char text[16];
};

struct meter {
    struct meter_name name;
    double as_of, half_life_s; /* 0 for no decay */
    VEC(struct tally *) tallies;
    size_t jobs;
    bool dirty; /* it differs from what is stored */
};

struct meter_name meter_name(bool of_qos, uint32_t id);
void meter_free(void *meter);

/* Made if need be. It lasts as long as the meter. */
struct tally *meter_tally(struct meter *meter, const char *what);
/* Does nothing for a time that has been passed. */
void meter_advance(struct meter *meter, double now);
double tally_at(const struct tally *tally, double now);

/* Appends the tallies as they will be at that time to a list in the arena. */
void meter_list(const struct meter *meter, double now, struct arena *arena, Spent ***list, size_t *count);
