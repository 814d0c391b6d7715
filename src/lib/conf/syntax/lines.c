#include "lib/conf/syntax/lines.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/textfile.h"
#include "lib/statedir/reserved_ids.h"

enum { LARGEST_FILE = 64 << 20, DEEPEST_INCLUDE = 16, MAX_FILES = 10000 };

#define BLANKS " \t\f\v"

/* One line with its continuations joined and its comments gone. */
struct joined {
    struct buf text;
    struct numbers starts; /* where each physical line begins in `text` */
    struct where first;
};

static void read_file(struct line_reader *reader, const char *path, const struct origin *include, unsigned depth,
                      struct lines *lines);

void lines_done(struct lines *lines)
{
    VEC_FREE(lines);
}

static void joined_done(struct joined *joined)
{
    buf_done(&joined->text);
    numbers_done(&joined->starts);
}

/* Appends one physical line and moves past it. Returns whether the next one continues it. */
static bool join_next(const char **cursor, struct joined *joined)
{
    struct buf *text = &joined->text;
    size_t start = text->size;
    const char *at = *cursor;
    const char *end = strchrnul(at, '\n');
    VEC_PUSH(&joined->starts, (uint32_t)start);
    for (; at < end && *at != '#'; at++) {
        if (at[0] == '\\' && at[1] == '#')
            at++;
        buf_add(text, at, 1);
    }
    *cursor = *end ? end + 1 : end;
    while (text->size > start && strchr(BLANKS, text->data[text->size - 1]))
        buf_resize(text, text->size - 1);
    if (text->size == start || text->data[text->size - 1] != '\\')
        return false;
    buf_resize(text, text->size - 1);
    return **cursor != '\0';
}

static struct where place_of(const struct joined *joined, const char *at)
{
    struct where where = joined->first;
    for (size_t i = 1; i < joined->starts.count && joined->text.data + joined->starts.items[i] <= at; i++)
        where.line++;
    return where;
}

/* In "Reason= State=UP", the reason is empty. */
static bool is_next_key(const char *text)
{
    const char *end = text;
    while (isalpha((unsigned char)*end))
        end++;
    return isupper((unsigned char)*text) && *end == '=';
}

static bool scan_value(struct line_reader *reader, const char **cursor, struct origin *entry)
{
    const char *at = *cursor + strspn(*cursor, BLANKS);
    if (at != *cursor && is_next_key(at)) {
        entry->text = "";
    } else if (*at == '"' || *at == '\'') {
        const char *close = strchr(at + 1, *at);
        if (!close) {
            entry->text = at;
            problem_error(reader->problems, entry, "end the value with the same kind of quote",
                          "the quote is not closed");
            return false;
        }
        /* In "a","b" the quotes are part of the value. */
        size_t more = strcspn(close + 1, BLANKS);
        if (more)
            entry->text = arena_copy(reader->arena, at, (size_t)(close + 1 - at) + more);
        else
            entry->text = arena_copy(reader->arena, at + 1, (size_t)(close - at - 1));
        at = close + 1 + more;
    } else {
        size_t size = strcspn(at, BLANKS);
        entry->text = arena_copy(reader->arena, at, size);
        at += size;
    }
    *cursor = at;
    return true;
}

/* False at the end of the line, or where the rest of it cannot be read. A stray word leaves entry->text NULL. */
static bool scan_entry(struct line_reader *reader, const struct joined *joined, const char **cursor,
                       struct origin *entry)
{
    const char *at = *cursor + strspn(*cursor, BLANKS);
    if (!*at)
        return false;
    size_t size = strcspn(at, BLANKS "=");
    *entry = (struct origin){.key = arena_copy(reader->arena, at, size), .at = place_of(joined, at)};
    *cursor = at + size + strspn(at + size, BLANKS);
    if (size && scan_byte(cursor, '='))
        return scan_value(reader, cursor, entry);
    size = strcspn(at, BLANKS);
    entry->key = arena_copy(reader->arena, at, size);
    *cursor = at + size;
    problem_error(reader->problems, entry, "put quotes round a value that has spaces, and # before a comment",
                  "expected Key=value");
    return true;
}

static void parse_entries(struct line_reader *reader, const struct joined *joined, struct lines *lines)
{
    VEC(struct origin) entries = {0};
    struct origin entry;
    for (const char *cursor = joined->text.data; scan_entry(reader, joined, &cursor, &entry);) {
        if (!entry.text && !entries.count)
            break;
        if (!entry.text)
            continue;
        VEC_PUSH(&entries, entry);
        if (strcaseeq(entry.key, "ClusterName"))
            reader->cluster_name = entry.text;
    }
    if (entries.count)
        VEC_PUSH(lines,
                 (struct line){arena_copy(reader->arena, entries.items, entries.count * sizeof(entry)), entries.count});
    VEC_FREE(&entries);
}

static void parse_words(struct line_reader *reader, const struct joined *joined, struct lines *lines)
{
    SCOPED(words, words);
    text_split(reader->arena, joined->text.data, BLANKS, &words);
    struct origin entry = {.key = words.items[0], .text = words.count > 1 ? words.items[1] : "", .at = joined->first};
    VEC_PUSH(lines, (struct line){arena_copy(reader->arena, &entry, sizeof(entry)), 1});
}

static bool is_inside(const char *path, const char *dir)
{
    size_t size = strlen(dir);
    return strncmp(path, dir, size) == 0 && path[size] == '/' && !strstr(path + size, "/../");
}

/* Where the file would be in a copy of the config's directory. */
static const char *move_inside(const struct line_reader *reader, const char *path)
{
    const char *name = text_base_name(path);
    const char *parent = text_base_name(path_parent(reader->arena, path));
    const char *below = path_join(reader->arena, reader->dir, parent);
    const char *suffix = strrchr(parent, '.');
    bool is_for_parts = suffix && streq(suffix, ".d") && parent != suffix;
    bool lies_below = is_for_parts && (strchr(name, '*') || access(below, F_OK) == 0);
    return path_join(reader->arena, lies_below ? below : reader->dir, name);
}

static const char *include_path(struct line_reader *reader, const char *written, const char *including)
{
    SCOPED(buf, name);
    for (const char *at = written; *at; at++) {
        if (at[0] == '%' && at[1] == 'c') {
            buf_puts(&name, reader->cluster_name ? reader->cluster_name : "");
            at++;
        } else if (*at != '"') {
            buf_add(&name, at, 1);
        }
    }
    const char *path = buf_text(&name);
    if (*path == '/' && reader->confined && !is_inside(path, reader->dir))
        return move_inside(reader, path);
    const char *beside = path_join(reader->arena, path_parent(reader->arena, including), path);
    return path_may_exist(beside) ? beside : path_join(reader->arena, reader->dir, path);
}

static bool read_text(const struct line_reader *reader, const char *path, struct buf *text)
{
    const struct conf_examiner *examiner = reader->examiner;
    const char *kept = reader->earlier ? map_get_text(reader->earlier, path) : NULL;
    bool was_read = true;
    if (kept)
        buf_puts(text, kept);
    else if (examiner)
        was_read = examiner->read_text(examiner->context, path, text);
    else
        was_read = textfile_read(path, LARGEST_FILE, text);
    if (!was_read)
        return false;
    if (reader->texts && !map_get_text(reader->texts, path))
        map_put_text(reader->texts, path, arena_strdup(reader->arena, buf_text(text)));
    return true;
}

/* The cause is in errno. */
static void report_unreadable(struct line_reader *reader, const char *path, const struct origin *include,
                              const char *hint)
{
    const char *cause = errno == EILSEQ ? "it is not a text file" : strerror(errno);
    if (errno == EACCES && uid_is_reserved(geteuid(), RESERVED_CONTROLLER)) {
        cause = "the controller has given up root, and can read it only after `berth down --keep-jobs; berth up`";
        hint = "";
    }
    problem_error(reader->problems, include, hint, "cannot read %s: %s", path, cause);
    problem_name(reader->problems, "file-unreadable", NULL, NULL);
}

/* A directory that is not there has no files. One that cannot be read may have some. */
static int stops_glob(UNUSED const char *path, int error)
{
    return error != ENOENT && error != ENOTDIR;
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_INCLUDE bounds it
static void include_files(struct line_reader *reader, const struct joined *joined, const char *written, unsigned depth,
                          struct lines *lines)
{
    struct origin include = {.key = joined->text.data, .at = joined->first};
    if (depth == DEEPEST_INCLUDE || reader->files_read > MAX_FILES) {
        reader->files_read = MAX_FILES + 1;
        problem_error(reader->problems, &include, "check that no file includes itself", "too many levels of Include");
        return;
    }
    const char *path = include_path(reader, written, joined->first.file);
    if (!strchr(written, '*')) {
        read_file(reader, path, &include, depth + 1, lines);
        return;
    }
    glob_t found = {0};
    if (glob(path, 0, stops_glob, &found) == GLOB_ABORTED)
        report_unreadable(reader, path, &include, "");
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_file(reader, arena_strdup(reader->arena, found.gl_pathv[i]), &include, depth + 1, lines);
    globfree(&found);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_INCLUDE bounds it
static void read_file(struct line_reader *reader, const char *path, const struct origin *include, unsigned depth,
                      struct lines *lines)
{
    SCOPED(buf, text);
    reader->files_read++;
    if (!read_text(reader, path, &text)) {
        report_unreadable(reader, path, include, depth ? "put the file there, or remove this line" : "");
        return;
    }
    unsigned number = 1;
    for (const char *cursor = buf_text(&text); *cursor;) {
        SCOPED(joined, joined);
        joined.first = (struct where){path, number};
        while (join_next(&cursor, &joined))
            continue;
        number += (unsigned)joined.starts.count;
        const char *start = buf_text(&joined.text) + strspn(buf_text(&joined.text), BLANKS);
        const char *rest = text_after(start, "include");
        if (rest && *rest && strchr(BLANKS, *rest))
            include_files(reader, &joined, rest + strspn(rest, BLANKS), depth, lines);
        else if (*start && reader->of_words)
            parse_words(reader, &joined, lines);
        else if (*start)
            parse_entries(reader, &joined, lines);
    }
}

void lines_read(struct line_reader *reader, const char *path, struct lines *lines)
{
    path = arena_strdup(reader->arena, path);
    read_file(reader, path, &(struct origin){.at = {path, 0}}, 0, lines);
}

void lines_add(struct line_reader *reader, const char *text, struct where at, struct lines *lines)
{
    SCOPED(joined, joined);
    joined.first = at;
    join_next(&text, &joined);
    if (joined.text.size)
        parse_entries(reader, &joined, lines);
}

void lines_read_optional(struct line_reader *reader, const char *name, struct lines *lines)
{
    SCOPED(buf, text);
    const char *path = path_join(reader->arena, reader->dir, name);
    if (reader->confined && *name == '/' && !is_inside(path, reader->dir))
        path = path_join(reader->arena, reader->dir, text_base_name(path));
    if (read_text(reader, path, &text) || errno != ENOENT)
        lines_read(reader, path, lines);
}

bool lines_read_text(struct line_reader *reader, const char *path, struct buf *text)
{
    if (read_text(reader, path, text))
        return true;
    if (errno != ENOENT)
        report_unreadable(reader, path, &(struct origin){.at = {path, 0}}, "");
    return false;
}
