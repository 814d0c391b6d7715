/* effort: the scheduler's work, counted in steps of some ten nanoseconds, so that it can be bounded without a clock. */
#pragma once

enum {
    EFFORT_OF_AN_END = 1,    /* passing the end of an alloc, or looking at one */
    EFFORT_OF_A_BRANCH = 12, /* entering a branch of the queue, or a quick look at a node */
    EFFORT_OF_A_NODE = 24,   /* showing a node to placement */
    EFFORT_OF_A_TURN = 48,   /* trying a job, or a sample of one */
};
