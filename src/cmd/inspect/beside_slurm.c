#include "cmd/inspect/beside_slurm.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/env.h"
#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/base/textfile.h"

enum { LARGEST_OUTPUT = 1 << 30, SLURM_WAIT_MS = 120000 };

static bool read_saved(const char *dir, struct slurm_view *view, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    bool listed = dir_list(&arena, dir, &names);
    if (!listed && errno != ENOTDIR)
        return FAIL(err, "cannot read the folder %s: %s", dir, strerror(errno));
    VEC_SORT(&names, compare_texts);
    if (!listed)
        VEC_PUSH(&names, dir);
    VEC_EACH (name, &names) {
        SCOPED(buf, text);
        struct stat facts;
        const char *path = listed ? path_join(&arena, dir, *name) : *name;
        if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
            continue;
        if (!textfile_read(path, LARGEST_OUTPUT, &text) && errno != EILSEQ)
            return FAIL(err, "cannot read %s: %s", path, strerror(errno));
        slurm_view_read(view, buf_text(&text));
    }
    if (view->jobs.count || view->nodes.count || view->gres_used.count)
        return true;
    error_set(err, "%s has no job or node of Slurm's", dir);
    error_hint(err,
               "save there the output of `scontrol -d show job`, `-d show node`, `show partition` and `show config`");
    return false;
}

/* Berth's own may come first on the PATH. */
static const char *find_scontrol(struct arena *arena)
{
    SCOPED(words, dirs);
    char real[PATH_MAX];
    text_split(arena, text_or(getenv("PATH"), ""), ":", &dirs);
    VEC_EACH (dir, &dirs) {
        const char *path = path_join(arena, *dir, "scontrol");
        if (access(path, X_OK) == 0 && realpath(path, real) && !streq(text_base_name(real), "berth"))
            return path;
    }
    return NULL;
}

bool slurm_fetch(const char *dir, struct slurm_view *view, struct error *err)
{
    static const char *const things[] = {"job", "node", "partition", "config"};
    const char *scontrol = dir ? NULL : find_scontrol(&view->arena);
    if (dir)
        return read_saved(dir, view, err);
    if (!scontrol)
        return FAIL_HINTED(err, "Slurm's scontrol is not on the PATH", "for saved output, add --from FOLDER");
    unsetenv("SLURM_TIME_FORMAT");
    for (size_t i = 0; i < COUNT(things); i++) {
        SCOPED(buf, text);
        const char *words[] = {scontrol, "--all", "--details", "show", things[i], NULL};
        /* A site may hide the others. */
        if (!process_capture(words, SLURM_WAIT_MS, LARGEST_OUTPUT, &text) && !i)
            return FAIL(err, "`scontrol show job` %s", errno == ETIMEDOUT ? "does not answer" : "failed");
        slurm_view_read(view, buf_text(&text));
    }
    return true;
}
