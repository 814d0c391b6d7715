/* berth-sim, which `berth sim` runs. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "cmd/sim/html.h"
#include "cmd/sim/json.h"
#include "cmd/sim/replay.h"
#include "cmd/sim/text.h"
#include "cmd/sim/trace.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/textfile.h"
#include "lib/conf/conf.h"
#include "lib/format/json.h"
#include "lib/hwfiles/wiring_file.h"
#include "lib/policy/sacctmgr/edit.h"

enum { PROGRESS_EVERY_MS = 100, LARGEST_DUMP = 64 << 20 };

struct sim {
    const char *conf, *trace_path, *partition, *accounts, *jobs_out, *html;
    bool json, is_immediate;
    struct words changes;
    struct arena arena;
    struct trace trace;
    struct sim_run runs[2];
    struct report report;
};

static void sim_done(struct sim *sim)
{
    for (size_t i = 0; i < COUNT(sim->runs); i++) {
        summary_done(&sim->report.summaries[i]);
        run_done(&sim->runs[i]);
    }
    trace_done(&sim->trace);
    words_done(&sim->changes);
    arena_done(&sim->arena);
}

static bool read_change(struct parser *parser, const char *value)
{
    VEC_PUSH(&((struct sim *)parser->record)->changes, value);
    return (strchr(value, '=') && *value != '=' && !strchr(value, '\n')) || parser_reject(parser, value, "Key=Value");
}

#define TEXT(member) OPTION_TEXT, offsetof(struct sim, member), NULL

static const struct option_row rows[] = {
    {"conf", 0, "FOLDER", TEXT(conf), "where slurm.conf is"},
    {"trace", 0, "FILE", TEXT(trace_path), "CSV, the output of `sacct -P`, or the Standard Workload Format"},
    {"partition", 'p', "NAME", TEXT(partition), "run every job there; by default in its own, or the default one"},
    {"set", 0, "KEY=VALUE", OPTION_CUSTOM, 0, read_change,
     "also replay with this added to slurm.conf; may be repeated"},
    {"accounts", 0, "FILE", TEXT(accounts), "shares, QOS and limits, from `sacctmgr dump`"},
    {"immediate", 0, NULL, OPTION_FLAG, offsetof(struct sim, is_immediate), NULL,
     "leave out a job that cannot start when it comes"},
    {"jobs-out", 0, "FILE", TEXT(jobs_out), "write each job's times, GPUs and nodes as CSV; with --set, as changed"},
    {"json", 0, NULL, OPTION_FLAG, offsetof(struct sim, json), NULL, "write JSON"},
    {"html", 0, "FILE", TEXT(html), "write a page with plots"},
};

static const struct command_syntax syntax = {
    "berth sim",
    "",
    "Replay a history of jobs through the scheduler. No cluster is needed, and none is touched.",
    rows,
    COUNT(rows),
    "",
    .usage_status = 2};

static void show_progress(const struct sim_run *run, size_t done)
{
    static int64_t shown_ms;
    if (clock_steady_ms() - shown_ms < PROGRESS_EVERY_MS)
        return;
    shown_ms = clock_steady_ms();
    fprintf(stderr, "\r\033[KReplaying: %zu of %zu jobs", done, run->trace->jobs.count);
}

static bool read_accounts(const char *path, struct sim_run *run, struct error *err)
{
    SCOPED(buf, text);
    if (!textfile_read(path, LARGEST_DUMP, &text))
        return FAIL(err, "cannot read %s: %s", path, strerror(errno));
    run->accounts = accounts_from_dump(run->cluster, buf_text(&text), err);
    if (!run->accounts)
        error_prefix(err, "%s: ", path);
    return run->accounts != NULL;
}

/* Warnings about the files are given once, and those about hooks or daemons not at all, since none is run. */
static void tell_problems(struct problems *problems, bool changed)
{
    SCOPED(buf, text);
    size_t kept = 0;
    VEC_EACH (problem, &problems->list)
        if (problem->is_error ||
            (!streq(problem->id, "skipped-hook") && (!changed || streq(problem->at.file, ADDED_LINES))))
            problems->list.items[kept++] = *problem;
    problems->list.count = kept;
    problems_format(&text, problems);
    fd_write_all(STDERR_FILENO, text.data, text.size);
}

static bool prepare(struct sim *sim, struct sim_run *run, bool changed, struct error *err)
{
    SCOPED(problems, problems);
    SCOPED(buf, title);
    text_join(&title, sim->changes.items, sim->changes.count, " ");
    *run = (struct sim_run){.title = changed ? arena_strdup(&sim->arena, buf_text(&title)) : "as it is",
                            .trace = &sim->trace,
                            .partition = sim->partition,
                            .is_immediate = sim->is_immediate,
                            .progress = isatty(STDERR_FILENO) ? show_progress : NULL};
    run->cluster = conf_load(&(struct conf_source){path_or_within(&sim->arena, sim->conf, "slurm.conf"), true,
                                                   wiring_file_read, .added = changed ? &sim->changes : NULL},
                             &problems);
    tell_problems(&problems, changed);
    if (!run->cluster)
        return FAIL(err, "the config has errors%s", changed ? " once it is changed" : "");
    return !sim->accounts || read_accounts(sim->accounts, run, err);
}

/* Before the replay, so that a bad path costs no time. The file is emptied only when there is something to put in it.
 */
static bool open_output(const struct sim *sim, const char *path, int *fd, struct error *err)
{
    struct stat own, trace;
    if (!path)
        return true;
    *fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (*fd < 0 || fstat(*fd, &own) != 0)
        return FAIL(err, "cannot write %s: %s", path, strerror(errno));
    return !S_ISREG(own.st_mode) || stat(sim->trace_path, &trace) != 0 || own.st_ino != trace.st_ino ||
           own.st_dev != trace.st_dev || FAIL(err, "%s is the trace itself", path);
}

static bool write_output(int fd, const char *path, struct buf *text, struct error *err)
{
    bool ok = (ftruncate(fd, 0) == 0 || errno == EINVAL) && fd_write_all(fd, text->data, text->size);
    buf_resize(text, 0);
    return ok || FAIL(err, "cannot write %s: %s", path, strerror(errno));
}

static bool replay_all(struct sim *sim, struct error *err)
{
    for (size_t i = 0; i < sim->report.count; i++) {
        bool ok = run_replay(&sim->runs[i], err);
        if (sim->runs[i].progress)
            fputs("\r\033[K", stderr);
        if (!ok)
            return false;
        summary_make(&sim->report.summaries[i], &sim->runs[i]);
    }
    return true;
}

static bool simulate(struct sim *sim, struct error *err)
{
    SCOPED(buf, text);
    SCOPED_FD jobs_fd = -1;
    SCOPED_FD html_fd = -1;
    struct report *report = &sim->report;
    *report = (struct report){.path = sim->trace_path, .trace = &sim->trace, .count = sim->changes.count ? 2 : 1};
    if (!prepare(sim, &sim->runs[0], false, err) || (report->count > 1 && !prepare(sim, &sim->runs[1], true, err)) ||
        !trace_read(&sim->trace, sim->trace_path, err) || !open_output(sim, sim->jobs_out, &jobs_fd, err) ||
        !open_output(sim, sim->html, &html_fd, err) || !replay_all(sim, err))
        return false;
    if (sim->json)
        format_json(&text, report_to_json(report));
    else
        format_report_text(&text, report);
    print(&text);
    if (sim->jobs_out)
        format_jobs_csv(&text, &sim->runs[report->count - 1]);
    if (sim->jobs_out && !write_output(jobs_fd, sim->jobs_out, &text, err))
        return false;
    if (sim->html)
        format_report_html(&text, report);
    return (!sim->html || write_output(html_fd, sim->html, &text, err)) &&
           (report->summaries[0].all.jobs || report->summaries[1].all.jobs ||
            FAIL(err, "none of the trace's jobs could run"));
}

int main(int argc, char **argv)
{
    SCOPED(parser, parser);
    SCOPED(sim, sim);
    struct error err;
    command_name = "berth";
    parser = (struct parser){&syntax, &sim};
    if (!parser_read(&parser, FROM_COMMAND_LINE, (const char *const *)argv + 1, (size_t)argc - 1) ||
        !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    if (!sim.conf || !sim.trace_path || (sim.html && sim.jobs_out && streq(sim.html, sim.jobs_out))) {
        say("error: %s",
            sim.conf && sim.trace_path ? "--html and --jobs-out name one file" : "give --conf and --trace");
        return 2;
    }
    return simulate(&sim, &err) ? 0 : say_error(NULL, &err);
}
