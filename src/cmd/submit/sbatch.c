/* sbatch: queues a script. */
#include <errno.h>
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

static int send_job(struct parser *parser, const struct buf *script)
{
    struct job_options *options = parser->record;
    SCOPED(client, client);
    struct error err;
    Inheritance inheritance;
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){script->size, (uint8_t *)script->data};
    payload.inheritance = &inheritance;
    if (parser->operands.count) {
        options->spec.command = path_join(&parser->arena, options->spec.submit_dir, parser->operands.items[0]);
        payload.arguments = (char **)parser->operands.items + 1;
        payload.n_arguments = parser->operands.count - 1;
    }
    if (!inheritance_gather(&parser->arena, options, &inheritance, &err))
        return say_error(NULL, &err);
    const Submitted *submitted = submit(&client, options, &payload, &err);
    if (!submitted)
        return say_error(options->test_only ? "allocation failure" : "Batch job submission failed", &err);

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

int sbatch_main(const char *const *words, size_t count)
{
    /* The command line is read twice: first to find the script, and again to override it. */
    SCOPED(parser, first);
    SCOPED(parser, parser);
    SCOPED(buf, script);
    struct job_options early, options;
    struct error err;
    job_options_begin(&first, &sbatch_syntax, &early);
    job_options_begin(&parser, &sbatch_syntax, &options);
    if (!parser_read(&first, FROM_COMMAND_LINE, words, count) || !job_options_refuse_components(&first))
        return say_complaint(&first);
    if (!load_script(early.wrap, &first.operands, &script))
        return 1;
    if (!filter_set_defaults(&parser))
        return say_complaint(&parser);
    bool ignore_pbs = early.ignore_pbs || getenv("SBATCH_IGNORE_PBS");
    if (!early.wrap && !job_options_read_script(&parser, script.data, ignore_pbs))
        return say_complaint(&parser);
    if (!job_options_read_invocation(&parser, words, count) || !filter_options(&parser) || !job_options_finish(&parser))
        return say_complaint(&parser);
    const char *name;
    if (early.wrap)
        name = "wrap";
    else if (parser.operands.count)
        name = text_base_name(parser.operands.items[0]);
    else
        name = "sbatch";
    if (!submission_complete(&parser, words, count, name, &err))
        return say_error(NULL, &err);
    return send_job(&parser, &script);
}
