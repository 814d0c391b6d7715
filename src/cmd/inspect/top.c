/* berth-top, which `berth top` runs: a program of its own, so that the other commands need not load curses. */
#include <curses.h>
#include <locale.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/inspect/top_draw.h"
#include "lib/base/dates.h"

enum { REFRESH_MS = 2000, PAGE = 10, LOG_LINES = 100, ESCAPE = 27 };

static const struct command_syntax syntax = {
    .name = "berth top",
    .operands = "",
    .purpose = "Watch the GPUs and the queue. The arrow keys choose a job, [ and ] scroll the GPUs, and q quits.",
    .rows = NULL,
    .count = 0,
    .prefixes = "",
    .usage_status = 2,
};

static int running_first(const void *a, const void *b)
{
    const Job *x = (*(const JobInfo *const *)a)->job;
    const Job *y = (*(const JobInfo *const *)b)->job;
    int order = COMPARE(x->state == JOB_STATE__PENDING, y->state == JOB_STATE__PENDING);
    if (!order && x->state == JOB_STATE__PENDING)
        order = COMPARE(y->priority, x->priority);
    return order ? order : COMPARE(x->id, y->id);
}

static void forget(struct screen *screen)
{
    client_done(&screen->client);
    job_listing_done(&screen->listing);
    screen->client = (struct client){0};
    screen->gpus = NULL;
}

/* The choice stays on its job, or in its place if the job has gone. */
static void fetch_lists(struct screen *screen)
{
    static const JobState states[] = {JOB_STATE__PENDING, JOB_STATE__RUNNING, JOB_STATE__SUSPENDED,
                                      JOB_STATE__COMPLETING};
    uint32_t chosen =
        screen->chosen < screen->listing.jobs.count ? screen->listing.jobs.items[screen->chosen]->job->id : 0;
    JobFilter filter = JOB_FILTER__INIT;
    ListJobs request = LIST_JOBS__INIT;
    filter.states = (JobState *)states;
    filter.n_states = COUNT(states);
    request.filter = &filter;
    request.skip_hidden = true;
    forget(screen);
    if (client_list(&screen->client, MESSAGE(LIST_JOBS, list_jobs, &request), &screen->listing, &screen->err))
        screen->gpus = client_list_gpus(&screen->client, &screen->err);
    VEC_SORT(&screen->listing.jobs, running_first);
    VEC_EACH (info, &screen->listing.jobs)
        if ((*info)->job->id == chosen)
            screen->chosen = (size_t)(info - screen->listing.jobs.items);
}

static void fetch_details(struct screen *screen)
{
    JobRef ref = JOB_REF__INIT;
    struct error unused;
    record_free(screen->explanation);
    screen->explanation = NULL;
    screen->chosen = MIN(screen->chosen, MAX(screen->listing.jobs.count, 1) - 1);
    if (!screen->gpus || !screen->listing.jobs.count)
        return;
    const JobInfo *info = screen->listing.jobs.items[screen->chosen];
    ref.id = info->job->array_id ? info->job->array_id : info->job->id;
    ref.tasks = &info->job->array_task;
    ref.n_tasks = info->job->array_id != 0;
    screen->explanation = job_lookup_explain(&screen->client, &ref, false, &unused);
    if (screen->explanation && !screen->explanation->n_log)
        job_lookup_add_log(screen->explanation, info, LOG_LINES);
}

/* fetch_details() brings a choice that is past the last job back to it. */

static void take_key(struct screen *screen, int key)
{
    if (key == KEY_UP || key == 'k')
        screen->chosen -= MIN(screen->chosen, 1);
    else if (key == KEY_PPAGE)
        screen->chosen -= MIN(screen->chosen, PAGE);
    else if (key == KEY_HOME)
        screen->chosen = 0;
    else if (key == KEY_DOWN || key == 'j')
        screen->chosen++;
    else if (key == KEY_NPAGE)
        screen->chosen += PAGE;
    else if (key == KEY_END)
        screen->chosen = screen->listing.jobs.count;
    else if (key == ']')
        screen->gpu_page++;
    else if (key == '[' && screen->gpu_page)
        screen->gpu_page--;
}

static void watch(struct screen *screen)
{
    for (int64_t due = clock_steady_ms() + REFRESH_MS;;) {
        fetch_details(screen);
        screen_draw(screen);
        timeout((int)MAX(due - clock_steady_ms(), 1));
        int key = getch();
        /* Reading a terminal that has been closed fails at once, for ever. */
        if (key == 'q' || key == ESCAPE || !isatty(STDIN_FILENO))
            return;
        take_key(screen, key);
        if (clock_steady_ms() >= due) {
            fetch_lists(screen);
            due = clock_steady_ms() + REFRESH_MS;
        }
    }
}

static int run(struct screen *screen)
{
    fetch_lists(screen);
    if (!screen->gpus)
        return say_error(NULL, &screen->err);
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        say("error: this kind of terminal (TERM=%s) is not known", text_or(getenv("TERM"), ""));
        return 1;
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    screen_begin(screen, output_has_colour());
    watch(screen);
    endwin();
    delscreen(terminal);
    return 0;
}

int main(int argc, char **argv)
{
    SCOPED(parser, parser);
    struct screen screen = {0};
    parser = (struct parser){&syntax};
    if (!parser_read(&parser, FROM_COMMAND_LINE, (const char *const *)argv + 1, (size_t)MAX(argc, 1) - 1) ||
        !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        say("error: berth top needs a terminal; `berth gpus` and squeue print the same");
        return 1;
    }
    int status = run(&screen);
    record_free(screen.explanation);
    forget(&screen);
    return status;
}
