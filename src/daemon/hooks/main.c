/* berth-hooks STATE, which the controller, the agents and the commands start. It answers what arrives on HOOKS_FD. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/hooks/cli_filter.h"
#include "daemon/hooks/identity.h"
#include "daemon/hooks/job_submit.h"
#include "daemon/hooks/script.h"
#include "lib/base/env.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/spawn.h"
#include "lib/hooks/process.h"
#include "lib/node/private_folders.h"
#include "lib/statedir/paths.h"

/* In case whoever keeps the deadline has died. */
enum { BACKSTOP_S = 5 };

/* The file lasts until this process ends, which is after the program has. */
static bool offer_resume_file(const SiteProgram *site_program, struct env *env, struct error *err)
{
    const char *text = site_program->resume_file;
    if (!*text)
        return true;
    int fd = memfd_create("resume", MFD_CLOEXEC);
    if (fd < 0 || !fd_write_all(fd, text, strlen(text)))
        return FAIL(err, "%s cannot be given its SLURM_RESUME_FILE: %s", site_program->title, strerror(errno));
    env_set(env, "SLURM_RESUME_FILE", "/proc/%d/fd/%d", (int)getpid(), fd);
    return true;
}

static void run_site_program(const char *state, const SiteProgram *site_program, struct buf *frames)
{
    SCOPED(env, env);
    struct error err;
    for (size_t i = 0; i < site_program->n_environment; i++)
        env_put(&env, site_program->environment[i]);
    env_reach_cluster(&env, state, path_of_programs(&env.arena));
    if (identity_take(site_program, &env, &err) && offer_resume_file(site_program, &env, &err) &&
        program_run(&(struct program){.title = site_program->title,
                                      .paths = site_program->path,
                                      .arguments = site_program->arguments,
                                      .argument_count = site_program->n_arguments,
                                      .environment = env_array(&env),
                                      .timeout_s = site_program->timeout_s,
                                      .output_fd = STDERR_FILENO,
                                      .locks = site_program->locks,
                                      .lock_count = site_program->n_locks},
                    &err))
        frame_put(frames, MESSAGE(DONE, done, &(Done)DONE__INIT));
    else
        frame_put_failure(frames, &err);
}

static void append_text(const SiteProgram *site_program, struct buf *frames)
{
    struct error err;
    SCOPED_FD fd = open(site_program->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644);
    if (fd >= 0 && fd_write_all(fd, site_program->appends, strlen(site_program->appends))) {
        frame_put(frames, MESSAGE(DONE, done, &(Done)DONE__INIT));
        return;
    }
    error_set(&err, "%s has failed: %s: %s", site_program->title, site_program->path, strerror(errno));
    frame_put_failure(frames, &err);
}

/* A run's Prolog or Epilog may have outlived its supervisor, and holds the lock on its journal. */
static void tidy_up(const Tidy *tidy, struct buf *frames)
{
    SCOPED(arena, arena);
    struct error err;
    const Attempt *run = tidy->attempt;
    int lock = run ? file_lock(state_job_file(&arena, tidy->node_dir, run->job_id, run->number, "journal")) : -1;
    struct words base_paths = {.items = (const char **)tidy->base_paths, .count = tidy->n_base_paths};
    if (private_folders_remove(&base_paths, tidy->node_dir, run, &err))
        frame_put(frames, MESSAGE(DONE, done, &(Done)DONE__INIT));
    else
        frame_put_failure(frames, &err);
    fd_close(&lock);
}

static void on_alarm(UNUSED int number)
{
    kill(0, SIGKILL);
}

static void answer(struct script *script, const char *state, const Message *request, struct buf *frames)
{
    struct error err;
    if (request->body_case == MESSAGE__BODY_SITE_PROGRAM && *request->site_program->appends) {
        append_text(request->site_program, frames);
    } else if (request->body_case == MESSAGE__BODY_SITE_PROGRAM) {
        run_site_program(state, request->site_program, frames);
    } else if (request->body_case == MESSAGE__BODY_TIDY) {
        tidy_up(request->tidy, frames);
    } else if (request->body_case == MESSAGE__BODY_JOB_SUBMIT && request->job_submit->spec) {
        SCOPED(arena, arena);
        log_follow(state_controller_log(&arena, state)); /* only the controller asks this */
        alarm(request->job_submit->timeout_s + BACKSTOP_S);
        job_submit_answer(script, state, request->job_submit, frames);
    } else if (request->body_case == MESSAGE__BODY_FILTER && request->filter->hooks && request->filter->n_arguments) {
        alarm(request->filter->hooks->filter_timeout_s + BACKSTOP_S);
        cli_filter_answer(script, request->filter, frames);
    } else {
        error_set(&err, "berth-hooks does not know this request; it is from another release");
        frame_put_failure(frames, &err);
    }
    alarm(0);
    fflush(NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2 || getpgrp() != getpid() || fcntl(HOOKS_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("berth-hooks runs the site's scripts for Berth's other programs, and is not for use by hand.\n", stderr);
        return 2;
    }
    SCOPED(channel, channel);
    SCOPED(script, script);
    process_reset_signals();
    signal(SIGALRM, on_alarm);
    signal(SIGTTOU, SIG_IGN);
    channel_open(&channel, HOOKS_FD);
    for (;;) {
        SCOPED(arena, arena);
        const Message *request = channel_receive(&channel, &arena, -1);
        if (!request)
            return 0;
        answer(&script, argv[1], request, &channel.out);
    }
}
