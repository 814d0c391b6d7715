/* The room that SQLite's two files take on the disk, which is claimed ahead of need.
 *
 * The database file gets the room for new pages before they are committed. Those pages go to the write-ahead log first,
 * and if the disk filled before they reached the file, the log could never be emptied, and nothing could be deleted.
 *
 * The log gets its full length when the database is opened. A flush of a file that has grown must also record its size,
 * which takes about twice as long; and a log that has its room can take the deletions that empty a full disk. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* Runs a statement that gives one number. If it fails, sqlite3_errcode() says why. */
bool sqlite_ask_number(sqlite3 *handle, const char *sql, int64_t *number);

/* Call it once for a connection that writes. Returns the size of a page, or 0 if it fails. */
int64_t sqlite_room_set_up(sqlite3 *handle);
/* Call it before each COMMIT. Returns SQLITE_OK, SQLITE_FULL or another of SQLite's codes. */
int sqlite_room_reserve(sqlite3 *handle, int64_t page_size);

/* Gives the log its length, as far as the disk allows, and keeps it from staying much longer than that. */
void sqlite_room_lengthen_log(sqlite3 *handle);
/* For when the disk has been full: gives most of the log's room back to the other files there, such as jobs' scripts.
 */
void sqlite_room_shorten_log(sqlite3 *handle);
