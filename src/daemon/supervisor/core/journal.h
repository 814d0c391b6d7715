/* The supervisor's reports, and its connection to the agent that passes them on.
 *
 * Every report is kept three ways: in a file, which an agent reads if the supervisor has gone; in memory, for each
 * agent that connects; and on the connection, if an agent is there now. The first report is always READY. The file is
 * not flushed until the end, and then only if the controller is slow to say that it has stored that. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/poller.h"

struct journal;

struct journal *journal_new(const struct run *run);
void journal_free(struct journal *journal);

/* Writes READY, but does not send it. If the file cannot be written, reports are still kept and sent. */
bool journal_begin(struct journal *journal, Report *ready, struct error *err);
/* Call once, before any other report. `is_preparing` stands in for what was written. */
void journal_send_ready(struct journal *journal, bool is_preparing);
bool journal_is_begun(const struct journal *journal);
/* Writes the report down, with the time, and sends it. */
void journal_report(struct journal *journal, Report *report);
/* The same, but it is sent with the next report if that comes within a moment, so that one commit stores both. */
void journal_report_with_next(struct journal *journal, Report *report);
void journal_watch(const struct journal *journal, struct poller *poller);
void journal_advance(struct journal *journal);

/* The controller has stored the job's end. */
void journal_forget(struct journal *journal);
bool journal_is_forgotten(const struct journal *journal);
/* True once the journal would survive a power cut. */
bool journal_flush(struct journal *journal);

/* This channel takes the place of any other agent's, and gets every report so far. */
void journal_set_agent(struct journal *journal, struct channel *agent);
/* Call before any channel is closed. */
void journal_drop_channel(struct journal *journal, const struct channel *channel);
bool journal_has_agent(const struct journal *journal);
bool journal_is_agent(const struct journal *journal, const struct channel *channel);
/* Sends a message that is not kept. Does nothing without an agent. */
void journal_tell_agent(struct journal *journal, const Message *message);
