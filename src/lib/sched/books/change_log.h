/* change_log: what has changed in the books since a booking was last looked at.
 *
 * A booking is kept from pass to pass, and need be looked at again only after one of these:
 *
 *   an opening   Something that was to be on some nodes no longer is, so a booking might move forward.
 *   a closing    Something new is on some nodes, or stays longer, so a booking there might no longer hold.
 *   an upheaval  Either of those may have happened anywhere, as when a node goes down.
 *
 * Each reader keeps a mark, and asks what has happened since. The log's counts only ever rise.
 *
 * Assumes: every change to the books is noted, except one that leaves the plan as it was.
 * Emptied by: change_log_forget_before(), at the end of each pass. */
#pragma once

#include "lib/sched/books/alloc.h"

struct change_log;

/* How far a reader has read. Only this module looks inside. Zeroed means that everything is new to the reader. */
struct change_mark {
    uint64_t openings, closings, upheavals, position;
};

/* Something that was to be on the node until some time no longer is. */
struct opening {
    uint32_t node;
    int64_t until;
};

struct change_log *change_log_new(size_t node_count);
void change_log_free(struct change_log *log);

void change_log_note_opening(struct change_log *log, const struct alloc *alloc);
void change_log_note_closing(struct change_log *log, const struct alloc *alloc);
void change_log_note_upheaval(struct change_log *log);
/* A job has ended. The plan expected that, unless the next pass comes before the job's time would have run out. */
void change_log_note_release(struct change_log *log, const struct alloc *alloc);
/* Counts the releases since the last pass as an opening, if any was early. */
void change_log_begin_pass(struct change_log *log, int64_t now);

/* A mark to which nothing is new. */
struct change_mark change_log_mark(const struct change_log *log);
/* Moves the mark past the closings alone. */
void change_log_skip_closings(const struct change_log *log, struct change_mark *mark);
/* A mark for a reader that is copied from another log. All is new to it, except that it has seen every opening if the
 * original had. */
struct change_mark change_log_copy_mark(const struct change_log *log, const struct change_log *from,
                                        const struct change_mark *original);
/* For a copy's mark: if the original had no openings left to list, it has only those that `log` has noted. */
void change_log_copy_position(const struct change_log *log, struct change_mark *mark, const struct change_log *from,
                              const struct change_mark *original);

/* An upheaval counts as an opening, and as a closing on every node. */
bool change_log_has_opening(const struct change_log *log, const struct change_mark *since);
bool change_log_has_closing(const struct change_log *log, const struct change_mark *since,
                            const struct placement *where);
/* The openings and releases since the mark, node by node; they last until the next is noted. False if they are not all
 * known, after an upheaval or because the reader has fallen too far behind. */
bool change_log_list_openings(const struct change_log *log, const struct change_mark *since,
                              const struct opening **openings, size_t *count);

/* The first position in the log that is to be kept for this reader. */
uint64_t change_log_first_needed(const struct change_log *log, const struct change_mark *mark);
/* A position of UINT64_MAX forgets all. */
void change_log_forget_before(struct change_log *log, uint64_t position);
