#include "lib/client/supervisor.h"

#include "lib/wire/fanout.h"

bool supervisor_connect(const char *state, const Job *job, const char *node, struct channel *channel, struct error *err)
{
    Dial dial = dial_for(job, &(struct words){&node, 1}, 0);
    return fan_connect_one(state, &dial, channel, err);
}
