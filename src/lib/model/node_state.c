#include "lib/model/node_state.h"

#include <assert.h>

/* Each table lists the changes of one part. ANY as `from` matches every state. */
enum { ANY = -1 };

struct transition {
    enum node_event event;
    int from, to;
};

// clang-format off
static const struct transition down_transitions[] = {
    {NODE_SET_DOWN,   ANY,           NODE_DOWN},
    {NODE_SET_RESUME, ANY,           NODE_UP},
    {NODE_GIVE_UP,    NODE_UP,       NODE_GIVEN_UP},
    {NODE_RETURN,     NODE_GIVEN_UP, NODE_UP},
    {NODE_REBOOTED,   NODE_GIVEN_UP, NODE_DOWN},
};

static const struct transition drain_transitions[] = {
    {NODE_SET_DRAIN,    ANY,              NODE_DRAINED},
    {NODE_SET_RESUME,   ANY,              NODE_NOT_DRAINED},
    {NODE_SET_UNDRAIN,  ANY,              NODE_NOT_DRAINED},
    {NODE_SET_DOWN,     NODE_ON_TRIAL,    NODE_DRAINED},
    {NODE_SET_REASON,   NODE_ON_TRIAL,    NODE_DRAINED},
    {NODE_FAULT,        ANY,              NODE_DRAINED},
    {NODE_LAUNCH_FAULT, NODE_NOT_DRAINED, NODE_ON_TRIAL},
    {NODE_TRIAL_PASSED, NODE_ON_TRIAL,    NODE_NOT_DRAINED},
};

static const struct transition link_transitions[] = {
    {NODE_AGENT_CAME,   ANY,            NODE_CONNECTED},
    {NODE_AGENT_WENT,   ANY,            NODE_SILENT},
    {NODE_AGENT_LEAVES, NODE_CONNECTED, NODE_LEAVING},
    {NODE_GIVE_UP,      NODE_SILENT,    NODE_ABSENT},
};
// clang-format on

static int follow(const struct transition *table, size_t count, int state, enum node_event event)
{
    for (const struct transition *row = table; row < table + count; row++)
        if (row->event == event && (row->from == ANY || row->from == state))
            return row->to;
    return state;
}

struct node_state node_state_after(struct node_state state, enum node_event event)
{
    assert(event < NODE_EVENTS);
    return (struct node_state){
        .down = (enum node_down)follow(down_transitions, COUNT(down_transitions), (int)state.down, event),
        .drain = (enum node_drain)follow(drain_transitions, COUNT(drain_transitions), (int)state.drain, event),
        .link = (enum node_link)follow(link_transitions, COUNT(link_transitions), (int)state.link, event),
    };
}
