/* sbatch: queues a script. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_end.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/inheritance.h"
#include "cmd/submit/submission.h"
#include "lib/base/files.h"
#include "lib/options/directives.h"

enum { LARGEST_SCRIPT = 4 << 20 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* In Slurm's words, which take several lines. */
static bool check_script(const struct buf *script)
{
    const char *text = buf_text(script);
    if (!text[strspn(text, " \t\r\n")] && strlen(text) == script->size) {
        say("error: Batch script is empty!");
    } else if (strncmp(text, "#!", 2) != 0) {
        say("error: This does not look like a batch script.  The first");
        say("error: line must start with #! followed by the path to an interpreter.");
        say("error: For instance: #!/bin/sh");
    } else if (strlen(text) != script->size) {
        say("error: The Slurm controller does not allow scripts that");
        say("error: contain a NULL character '\\0'.");
    } else if (strstr(text, "\r\n") || text[strcspn(text, "\r\n")] == '\r') {
        say("error: Batch script contains DOS line breaks (\\r\\n)");
        say("error: instead of expected UNIX line breaks (\\n).");
    } else {
        return true;
    }
    return false;
}

static bool is_script_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) && access(path, R_OK) == 0;
}

/* As in Slurm, a name that starts with neither / nor . is looked for in the folder that the command line gives to
 * --chdir, or else in this one, and then along the PATH. One that is found nowhere is left as it is. */
static const char *find_script(struct arena *arena, const char *name, const char *work_dir)
{
    SCOPED(words, dirs);
    if (*name == '/' || *name == '.')
        return name;
    if (*work_dir)
        VEC_PUSH(&dirs, work_dir);
    else if (is_script_file(name))
        return name;
    text_split(arena, text_or(getenv("PATH"), ""), ":", &dirs);
    VEC_EACH (dir, &dirs) {
        const char *path = path_join(arena, *dir, name);
        if (is_script_file(path))
            return path;
    }
    return name;
}

static bool load_script(const char *wrap, const struct words *operands, struct buf *script)
{
    const char *path = operands->count ? operands->items[0] : NULL;
    if (wrap && path) {
        say("error: Script arguments not permitted with --wrap option");
        return false;
    }
    if (wrap) {
        buf_printf(script, "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n%s\n", wrap);
        return true;
    }
    bool from_stdin = !path || streq(path, "/dev/stdin");
    bool was_read =
        from_stdin ? fd_read_all(STDIN_FILENO, LARGEST_SCRIPT, script) : file_read(path, LARGEST_SCRIPT, script);
    if (!was_read) {
        const char *cause = errno == EFBIG ? "a script can have 4 MiB" : strerror(errno);
        say("error: %s %s", errno == EFBIG ? "Script is too large:" : "Unable to open file",
            path ? path : "/dev/stdin");
        say("%s", cause);
        return false;
    }
    if (text_after(buf_text(script), BYTE_ORDER_MARK))
        buf_drop_front(script, strlen(BYTE_ORDER_MARK));
    return check_script(script);
}

static int send_job(const struct components *components, const struct buf *script)
{
    struct parser *parser = &components->items[0]->parser;
    const struct job_options *options = &components_last(components)->options;
    SCOPED(client, client);
    struct error err;
    Inheritance inheritance;
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){script->size, (uint8_t *)script->data};
    payload.inheritance = &inheritance;
    if (parser->operands.count) {
        payload.arguments = (char **)parser->operands.items + 1;
        payload.n_arguments = parser->operands.count - 1;
    }
    if (!inheritance_gather(&parser->arena, parser->record, &inheritance, &err))
        return say_error(NULL, &err);
    const Submitted *submitted = submit(&client, components, &payload, &err);
    if (!submitted)
        return say_no_allocation(options->test_only ? "allocation failure" : "Batch job submission failed", &client,
                                 &err);

    const char *cluster = options->clusters ? options->clusters : "";
    if (options->test_only)
        say_estimate(submitted);
    else if (options->parsable)
        print_line("%u%s%s", submitted->job_id, *cluster ? ";" : "", cluster);
    else if (!options->quiet)
        print_line("Submitted batch job %u%s%s", submitted->job_id, *cluster ? " on cluster " : "", cluster);
    if (options->wait && !options->test_only)
        return await_end(&client, submitted->job_id);
    return 0;
}

/* `operands` are the script and its arguments, which every component shares. */
static bool read_component(struct components *components, size_t index, struct directives *directives,
                           const struct words *operands)
{
    struct component *component = components->items[index];
    struct parser *parser = &component->parser;
    if (!components_start(components, index) || !job_options_read_script(parser, directives) ||
        !job_options_read_invocation(parser, component->words, component->word_count))
        return false;
    parser->operands.count = 0;
    VEC_EACH (operand, operands)
        VEC_PUSH(&parser->operands, *operand);
    return filter_options(parser) && job_options_finish(parser);
}

static bool complete_component(struct component *component, const char *const *words, size_t count, bool is_wrapped,
                               struct error *err)
{
    struct parser *parser = &component->parser;
    JobSpec *spec = &component->options.spec;
    const char *path = parser->operands.count ? parser->operands.items[0] : NULL;
    const char *name = is_wrapped ? "wrap" : text_base_name(text_or(path, "sbatch"));
    if (!submission_complete(parser, words, count, name, err))
        return false;
    if (path)
        spec->command = path_join(&parser->arena, spec->submit_dir, path);
    return true;
}

int sbatch_main(const char *const *words, size_t count)
{
    /* The command line is read twice: first to find the script, and again to override it. */
    SCOPED(parser, first);
    SCOPED(components, components);
    SCOPED(buf, script);
    struct job_options early;
    struct error err;
    job_options_begin(&first, &sbatch_syntax, &early);
    components_split(&components, &sbatch_syntax, words, count);
    VEC_EACH (component, &components)
        if (!parser_read(&first, FROM_COMMAND_LINE, (*component)->words, (*component)->word_count))
            return say_complaint(&first);
    if (first.operands.count)
        first.operands.items[0] = find_script(&first.arena, first.operands.items[0], early.spec.work_dir);
    if (components.count <= MAX_COMPONENTS && !load_script(early.wrap, &first.operands, &script))
        return 1;

    struct directives directives = {
        .rest = early.wrap ? "" : buf_text(&script),
        .ignore_pbs = early.ignore_pbs || getenv("SBATCH_IGNORE_PBS"),
    };
    for (size_t i = 0; i < components.count; i++) {
        if (!read_component(&components, i, &directives, &first.operands))
            return say_complaint(&components.items[i]->parser);
        if (!complete_component(components.items[i], words, count, early.wrap != NULL, &err))
            return say_error(NULL, &err);
        if (directives.has_more && i + 1 == components.count)
            components_continue(&components, &sbatch_syntax);
    }
    return send_job(&components, &script);
}
