#include "cmd/submit/inheritance.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/submit/submission.h"
#include "lib/base/env.h"
#include "lib/base/files.h"
#include "lib/launch/rlimits.h"

enum { LARGEST_EXPORT_FILE = 8 << 20 };

static void end_entry(struct arena *arena, struct buf *entry, struct words *entries)
{
    if (entry->size)
        VEC_PUSH(entries, arena_strdup(arena, entry->data));
    buf_resize(entry, 0);
}

/* Splits at commas, except inside quotes. As in Slurm, quotes round a whole entry are dropped and those in a value are
 * part of it. A quote that is never closed is plain text. */
static void split_exports(struct arena *arena, const char *list, struct words *entries)
{
    SCOPED(buf, entry);
    for (const char *at = list; *at; at++) {
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (closing) {
            size_t inside = (size_t)(closing - at - 1);
            if (entry.size)
                buf_add(&entry, at, inside + 2);
            else
                buf_add(&entry, at + 1, inside);
            at = closing;
        } else if (*at == ',') {
            end_entry(arena, &entry, entries);
        } else {
            buf_add(&entry, at, 1);
        }
    }
    end_entry(arena, &entry, entries);
}

static void add_entry(struct buf *block, const char *entry)
{
    buf_add(block, entry, strlen(entry) + 1);
}

static void add_named(struct arena *arena, const struct words *entries, struct buf *block)
{
    VEC_EACH (entry, entries) {
        if (strchr(*entry, '='))
            add_entry(block, *entry);
        else if (getenv(*entry))
            add_entry(block, arena_printf(arena, "%s=%s", *entry, getenv(*entry)));
    }
}

/* Returns whether the whole environment goes. A later entry of a name replaces an earlier one when the block is read.
 * Beside ALL, sbatch's list overrides the caller's variables, and srun's gives way to them. */
static bool export_by_list(struct arena *arena, const char *list, JobKind kind, struct buf *block)
{
    SCOPED(words, entries);
    bool all = false;
    split_exports(arena, list, &entries);
    VEC_EACH (entry, &entries)
        if (strcaseeq(*entry, "ALL"))
            all = true;
    bool gives_way = all && kind == JOB_KIND__SRUN;
    if (gives_way)
        add_named(arena, &entries, block);
    for (char **variable = environ; *variable; variable++)
        if (all || strncmp(*variable, "SLURM_", strlen("SLURM_")) == 0)
            add_entry(block, *variable);
    if (!gives_way)
        add_named(arena, &entries, block);
    return all;
}

/* What a batch job's own srun commands are to pass on: no more than the job was given. NULL if nothing need be said. */
static const char *list_for_steps(const struct job_options *options)
{
    if (!options->export || !*options->export)
        return NULL;
    if (!options->export_file && !strcaseeq(options->export, "ALL"))
        return options->export;
    return getenv("SLURM_EXPORT_ENV") ? "ALL" : NULL; /* in place of an enclosing job's list */
}

static bool export_from_file(const char *name, struct buf *block, struct error *err)
{
    uint32_t fd;
    bool ok = parse_u32(name, &fd) ? fd_read_all((int)fd, LARGEST_EXPORT_FILE, block)
                                   : file_read(name, LARGEST_EXPORT_FILE, block);
    add_entry(block, "");
    if (!ok)
        return FAIL(err, "Unable to read --export-file %s: %s", name,
                    errno == EFBIG ? "it can have 8 MiB" : strerror(errno));
    return true;
}

static void gather_limits(struct arena *arena, const char *chosen, Inheritance *inheritance)
{
    uint32_t mask;
    struct error unused;
    limits_parse(chosen ? chosen : "ALL", &mask, &unused);
    inheritance->limits_chosen = chosen != NULL;
    inheritance->limits = ARENA_NEW(arena, ResourceLimit *, RLIM_NLIMITS);
    for (uint32_t resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit now;
        if (!(mask >> resource & 1) || getrlimit((int)resource, &now) != 0)
            continue;
        ResourceLimit *limit = inheritance->limits[inheritance->n_limits++] = ARENA_NEW(arena, ResourceLimit, 1);
        resource_limit__init(limit);
        limit->resource = resource;
        limit->soft = now.rlim_cur;
    }
}

/* Inside a step, SLURM_UMASK may only repeat what srun had, so it does not undo a stricter mask that was set since. */
static bool gather_umask(Inheritance *inheritance, struct error *err)
{
    const char *chosen = text_or(getenv("SLURM_UMASK"), NULL);
    uint32_t own = inheritance->umask = umask(0);
    umask(own);
    if (!chosen)
        return true;
    char *end;
    unsigned long mask = strtoul(chosen, &end, 8);
    inheritance->umask = (uint32_t)mask | (getenv("SLURM_STEP_ID") ? own : 0);
    if (!*end && mask <= ACCESSPERMS)
        return true;
    return FAIL(err, "SLURM_UMASK=%s is not an octal mask, such as 0027", chosen);
}

bool inheritance_gather(struct arena *arena, const struct job_options *options, Inheritance *inheritance,
                        struct error *err)
{
    SCOPED(buf, block);
    bool batch = options->spec.kind == JOB_KIND__BATCH;
    const char *list = text_or(options->export, options->export_file ? "NIL" : "ALL");
    bool all = export_by_list(arena, list, options->spec.kind, &block);
    if (options->export_file && !export_from_file(options->export_file, &block, err))
        return false;
    if (batch && list_for_steps(options))
        add_entry(&block, arena_printf(arena, "SLURM_EXPORT_ENV=%s", list_for_steps(options)));

    inheritance__init(inheritance);
    inheritance->nice = getpriority(PRIO_PROCESS, 0);
    if (!gather_umask(inheritance, err))
        return false;
    add_entry(&block, arena_printf(arena, "SLURM_PRIO_PROCESS=%d", getpriority(PRIO_PROCESS, 0)));
    inheritance->environment = (ProtobufCBinaryData){block.size, arena_copy(arena, block.data, block.size)};
    inheritance->login_environment = batch && (options->login_environment || (!all && !strcaseeq(list, "NIL")));
    gather_limits(arena, options->propagate, inheritance);
    return true;
}
