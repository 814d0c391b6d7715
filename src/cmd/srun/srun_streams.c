#include "cmd/srun/srun_streams.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/base/files.h"
#include "lib/launch/pattern.h"

enum { LONGEST_LINE = 65536 };

void streams_done(struct streams *streams)
{
    for (size_t i = 0; i < 2 * (size_t)streams->tasks; i++)
        buf_done(&streams->unended[i]);
    free(streams->unended);
    free(streams->own_files);
}

static bool is_for_each_task(const char *pattern)
{
    return pattern_uses(pattern, "tnN");
}

static bool open_file(const struct step_part *part, const char *pattern, int flags, struct pattern_values values,
                      int *fd, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, name);
    values.job = part->allocation->job;
    values.spec = part->allocation->spec;
    values.step = part->step->id;
    pattern_expand(&name, pattern, &values);
    const JobSpec *spec = &part->options->spec;
    const char *dir = is_for_each_task(pattern) ? spec->work_dir : spec->submit_dir; /* --chdir moves only the tasks */
    const char *path = strcaseeq(pattern, "none") ? "/dev/null" : path_join(&arena, dir, buf_text(&name));
    *fd = file_open_making_dirs(path, flags);
    if (*fd < 0)
        return FAIL(err, "Could not open %s: %s", path, strerror(errno));
    return true;
}

static bool open_input(struct streams *streams, const struct step_part *part, StepLaunch *launch, struct error *err)
{
    const char *pattern = part->options->spec.input;
    if (strcaseeq(pattern, "none") || is_for_each_task(pattern)) {
        launch->input = strcaseeq(pattern, "none") ? "/dev/null" : (char *)pattern;
        streams->in = -1;
    } else if (parse_u32(pattern, &launch->input_rank) && launch->input_rank < streams->tasks) {
        launch->reader_case = STEP_LAUNCH__READER_INPUT_RANK;
        launch->input_rank += part->rank_shift;
    } else if (*pattern && !strcaseeq(pattern, "all")) {
        return open_file(part, pattern, O_RDONLY, (struct pattern_values){0}, &streams->in, err);
    }
    return true;
}

static bool open_for_each_task(struct streams *streams, const struct step_part *part, const char *pattern, int flags,
                               bool is_error, struct error *err)
{
    for (uint32_t node = 0; node < part->step->n_node_allocs; node++) {
        const StepAlloc *node_alloc = part->step->node_allocs[node];
        for (size_t i = 0; i < node_alloc->n_ranks; i++) {
            uint32_t rank = node_alloc->ranks[i];
            struct pattern_values values = {
                .node = node_alloc->node, .node_index = part->first_node + node, .rank = part->first_rank + rank};
            if (!open_file(part, pattern, flags, values, &streams->own_files[2 * (size_t)rank + is_error], err))
                return false;
        }
    }
    return true;
}

static bool open_output(struct streams *streams, const struct step_part *part, StepLaunch *launch, struct error *err)
{
    const struct job_options *options = part->options;
    uint32_t rank;
    const char *patterns[] = {options->spec.output, text_or(options->spec.error, options->spec.output)};
    char **for_tasks[] = {&launch->output, &launch->error};
    for (size_t i = 0; i < COUNT(patterns); i++) {
        int flags = O_WRONLY | O_CREAT | O_APPEND | (launch->append ? 0 : O_TRUNC);
        bool ok = true;
        if (is_for_each_task(patterns[i]) && options->label)
            ok = open_for_each_task(streams, part, patterns[i], flags, i, err);
        else if (is_for_each_task(patterns[i]))
            *for_tasks[i] = (char *)patterns[i];
        else if (parse_u32(patterns[i], &rank) && rank < streams->tasks)
            streams->only[i] = rank;
        else if (*patterns[i] && !strcaseeq(patterns[i], "all"))
            ok = open_file(part, patterns[i], flags, (struct pattern_values){0}, &streams->out[i], err);
        if (!ok)
            return false;
    }
    return true;
}

bool streams_open(struct streams *streams, const struct step_parts *parts, const struct step_part *part,
                  struct error *err)
{
    const struct job_options *options = part->options;
    StepLaunch of_sattach = STEP_LAUNCH__INIT, *launch = part->launch ? part->launch : &of_sattach;
    uint32_t tasks = part->step->tasks;
    *streams = (struct streams){
        .in = STDIN_FILENO,
        .out = {STDOUT_FILENO, STDERR_FILENO},
        .only = {-1, -1},
        .unended = xcalloc(2 * (size_t)tasks, sizeof(struct buf)),
        .own_files = xcalloc(2 * (size_t)tasks, sizeof(int)),
        .tasks = tasks,
        .first_label = part->first_rank,
    };
    if (options->pty && part->first_rank) { /* only the very first task has the terminal */
        launch->input = launch->output = launch->error = "/dev/null";
        streams->in = -1;
    }
    if (options->pty)
        return true;
    streams->label_width = options->label ? snprintf(NULL, 0, "%u", parts->tasks - 1) : 0;
    streams->whole_lines = options->label || (parts->tasks > 1 && !options->unbuffered);
    /* Or each part would empty a file that another has begun. */
    launch->append = choice_or(options->spec.append, parts->count > 1 || part->allocation->site->append);
    return open_output(streams, part, launch, err) && open_input(streams, part, launch, err);
}

static void note_failure(struct streams *streams)
{
    say("error: cannot write the tasks' output: %s", strerror(errno));
    streams->has_failed = true;
}

/* The tasks go on if their output has nowhere to go, but srun then fails. */
static void put(struct streams *streams, uint32_t rank, bool is_error, const void *data, size_t size)
{
    int *own = &streams->own_files[2 * (size_t)rank + is_error];
    int *fd = *own ? own : &streams->out[is_error];
    if (*fd < 0 || fd_write_all(*fd, data, size))
        return;
    note_failure(streams);
    *fd = -1;
}

static void put_lines(struct streams *streams, uint32_t rank, bool is_error, size_t size)
{
    struct buf *held = &streams->unended[2 * (size_t)rank + is_error];
    SCOPED(buf, labelled);
    for (size_t at = 0; streams->label_width && at < size;) {
        const char *end = memchr(held->data + at, '\n', size - at);
        size_t length = end ? (size_t)(end - held->data) - at : size - at;
        buf_printf(&labelled, "%*u: ", streams->label_width, streams->first_label + rank);
        buf_add(&labelled, held->data + at, length);
        buf_puts(&labelled, "\n");
        at += length + 1;
    }
    if (labelled.size)
        put(streams, rank, is_error, labelled.data, labelled.size);
    else
        put(streams, rank, is_error, held->data, size);
    buf_drop_front(held, size);
}

void streams_write(struct streams *streams, const Output *output)
{
    bool is_error = output->is_error;
    if (output->rank >= streams->tasks || !output->data.len)
        return;
    if (streams->only[is_error] >= 0 && streams->only[is_error] != output->rank)
        return;
    if (!streams->whole_lines) {
        put(streams, output->rank, is_error, output->data.data, output->data.len);
        return;
    }
    struct buf *held = &streams->unended[2 * (size_t)output->rank + is_error];
    buf_add(held, output->data.data, output->data.len);
    const char *last_end = memrchr(held->data, '\n', held->size);
    if (last_end)
        put_lines(streams, output->rank, is_error, (size_t)(last_end - held->data) + 1);
    else if (held->size >= LONGEST_LINE)
        put_lines(streams, output->rank, is_error, held->size);
}

void streams_flush(struct streams *streams, uint32_t rank)
{
    for (int is_error = 0; rank < streams->tasks && is_error < 2; is_error++)
        put_lines(streams, rank, is_error, streams->unended[2 * (size_t)rank + is_error].size);
}

/* A network file system may tell of a full disk only now. */
static void close_file(struct streams *streams, int fd)
{
    if (fd > STDERR_FILENO && close(fd) != 0)
        note_failure(streams);
}

bool streams_close(struct streams *streams)
{
    for (size_t i = 0; i < COUNT(streams->out); i++)
        close_file(streams, streams->out[i]);
    for (size_t i = 0; i < 2 * (size_t)streams->tasks; i++)
        close_file(streams, streams->own_files[i]);
    return !streams->has_failed;
}
