#include "cmd/admin/restored.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/statedir/paths.h"

enum { LONGEST_COMMAND_LINE = 3 * PATH_MAX, LARGEST_STATUS = 1 << 20 };

static void print_jobs(const char *title, const struct numbers *ids, const char *fate)
{
    SCOPED(buf, list);
    if (!ids->count)
        return;
    ranges_format(&list, ids->items, ids->count);
    print_line("  %s: %s. %s", title, list.data, fate);
}

void restored_print(const struct restored *restored)
{
    SCOPED(buf, date);
    SCOPED(buf, machines);
    const Recovery *recovery = &restored->recovery;
    format_date_iso(&date, recovery->backup_time);
    print_line("The backup is of %s. Whatever changed after that is rolled back:", date.data);
    print_line(
        "  Jobs submitted since are not in the queue or the history. Those that still run go on, and are listed again "
        "once their nodes report. No id is given out twice: after %u, the next is %u.",
        recovery->last_saved_id, recovery->first_new_id);
    print_jobs("Jobs that ran then", &restored->running,
               "Any that is no longer on its nodes ends as NODE_FAIL, and is not run again.");
    print_jobs("Jobs that waited then", &restored->waiting,
               "Any that has since ended or been cancelled waits again, and will run.");
    print_line("  Accounts, limits, past use, reservations and drains are as they were then.");
    hostlist_fold(&machines, restored->machines.items, restored->machines.count, FOLD_FOR_PEOPLE);
    if (machines.size)
        print_line(
            "  Revocations since are undone, unless another machine remembers them. The backup trusts %s; run `berth "
            "revoke` again for any of those that you have revoked.",
            machines.data);
    print_line("  Machines that joined since must join again, and every token is cancelled.");
}

/* The node for which the process supervises a job of this state directory's; or NULL. */
static const char *supervised_node(struct arena *arena, const char *pid, const char *state)
{
    SCOPED(buf, line);
    if (!file_read(arena_printf(arena, "/proc/%s/cmdline", pid), LONGEST_COMMAND_LINE, &line))
        return NULL;
    const char *words[3];
    size_t count = 0;
    for (size_t at = 0; at < line.size && count < COUNT(words); at += strlen(line.data + at) + 1)
        words[count++] = line.data + at;
    if (count < COUNT(words))
        return NULL;
    const char *program = text_base_name(words[0]), *its_state = words[1], *node = words[2];
    if (!streq(program, "berth-supervisor") || !streq(its_state, state))
        return NULL;
    return arena_strdup(arena, node);
}

/* Where the journal that the process has open lies now; or NULL. */
static char *find_journal(struct arena *arena, const char *pid)
{
    SCOPED(words, fds);
    dir_list(arena, arena_printf(arena, "/proc/%s/fd", pid), &fds);
    VEC_EACH (fd, &fds) {
        char path[PATH_MAX] = "";
        if (readlink(arena_printf(arena, "/proc/%s/fd/%s", pid, *fd), path, sizeof(path) - 1) > 0 &&
            strstr(text_base_name(path), ".journal"))
            return arena_strdup(arena, path);
    }
    return NULL;
}

static void fetch_files(struct arena *arena, const char *journal, const char *dir)
{
    SCOPED(words, names);
    const char *from = path_parent(arena, journal), *name = text_base_name(journal);
    size_t stem = (size_t)(strstr(name, ".journal") - name) + 1;
    int id_size = (int)strcspn(name, ".");
    if (streq(from, dir))
        return;
    bool ok = access(journal, F_OK) == 0 && dir_make(dir, 0755) && dir_list(arena, from, &names);
    VEC_EACH (each, &names)
        if (ok && strncmp(*each, name, stem) == 0)
            ok = rename(path_join(arena, from, *each), path_join(arena, dir, *each)) == 0;
    if (ok)
        print_line("Job %.*s still runs here; its files have been moved back from %s.", id_size, name, from);
    else
        say("warning: job %.*s still runs here, but its files cannot be moved back from %s (%s), so the cluster will "
            "not know of it; wait for it to end before `berth up`",
            id_size, name, from, strerror(errno));
}

/* Any user can start a process that looks like a supervisor. */
static bool is_own_process(struct arena *arena, const char *pid)
{
    SCOPED(buf, status);
    return file_read(arena_printf(arena, "/proc/%s/status", pid), LARGEST_STATUS, &status) &&
           strstr(buf_text(&status), arena_printf(arena, "\nUid:\t%u\t%u\t", getuid(), geteuid()));
}

void restored_fetch_job_files(const char *state)
{
    SCOPED(arena, names);
    SCOPED(words, pids);
    dir_list(&names, "/proc", &pids);
    VEC_EACH (pid, &pids) {
        SCOPED(arena, arena);
        if (!parse_u32(*pid, &(uint32_t){0}))
            continue;
        const char *node = supervised_node(&arena, *pid, state);
        if (!node || !is_own_process(&arena, *pid))
            continue;
        const char *journal = find_journal(&arena, *pid);
        if (journal)
            fetch_files(&arena, journal, state_node_dir(&arena, state, node));
    }
}
