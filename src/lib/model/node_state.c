#include "lib/model/node_state.h"

#include <assert.h>

/* Each table lists the changes of one part. ANY as `from` matches every state, and the first match counts. */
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
    {NODE_WAKE_FAILED,   NODE_UP, NODE_GIVEN_UP},
    {NODE_REBOOT,        ANY,     NODE_UP}, /* it shows as down meanwhile */
    {NODE_REBOOT_FAILED, ANY,     NODE_DOWN},
};

static const struct transition drain_transitions[] = {
    {NODE_SET_DRAIN,    ANY,              NODE_DRAINED},
    {NODE_SET_RESUME,   ANY,              NODE_NOT_DRAINED},
    {NODE_SET_FAIL,     ANY,              NODE_FAILING},
    {NODE_SET_UNDRAIN,  NODE_FAILING,     NODE_FAILING},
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

static const struct transition power_transitions[] = {
    {NODE_SWITCH_OFF,    ANY,               POWER__GOING_DOWN},
    {NODE_IS_OFF,        ANY,               POWER__OFF},
    {NODE_SWITCH_ON,     POWER__OFF,        POWER__GOING_UP},
    {NODE_REBOOT,        ANY,               POWER__REBOOTING},
    {NODE_WOKE,          ANY,               POWER__ON},
    {NODE_WAKE_FAILED,   POWER__GOING_UP,   POWER__OFF},
    {NODE_REBOOT_FAILED, POWER__REBOOTING,  POWER__ON},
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
        .power = (Power)follow(power_transitions, COUNT(power_transitions), (int)state.power, event),
    };
}
