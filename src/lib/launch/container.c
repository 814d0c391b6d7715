#include "lib/launch/container.h"

#include <sys/stat.h>

#include "lib/base/files.h"

void mounts_done(struct mounts *mounts)
{
    VEC_FREE(mounts);
}

static bool read_flags(struct arena *arena, const char *text, struct mount *mount, struct error *err)
{
    SCOPED(words, flags);
    text_split(arena, text, "+", &flags);
    VEC_EACH (flag, &flags) {
        mount->read_only |= streq(*flag, "ro");
        if (!list_has("ro,rw,bind,rbind,private,rprivate", *flag))
            return FAIL(err, "a mount can be ro or rw, but not \"%s\"", *flag);
    }
    return true;
}

bool mounts_parse(struct arena *arena, const char *text, const char *dir, struct mounts *mounts, struct error *err)
{
    SCOPED(words, entries);
    text_split(arena, text, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(words, parts);
        text_split(arena, *entry, ":", &parts);
        if (**entry == ':' || parts.count > 3 || strstr(*entry, "::"))
            return FAIL(err, "\"%s\" is not SOURCE[:TARGET[:ro]]", *entry);
        struct mount mount = {path_join(arena, dir, text_or(text_after(parts.items[0], "./"), parts.items[0]))};
        mount.target = parts.count > 1 ? parts.items[1] : mount.source;
        if (*mount.target != '/')
            return FAIL(err, "the target of the mount \"%s\" must be an absolute path", *entry);
        if (strpbrk(mount.source, ",:"))
            return FAIL(err, "%s cannot be mounted, since it has a comma or a colon in it", mount.source);
        if (parts.count > 2 && !read_flags(arena, parts.items[2], &mount, err))
            return false;
        VEC_PUSH(mounts, mount);
    }
    return true;
}

void mounts_format(struct buf *out, const struct mounts *mounts)
{
    VEC_EACH (mount, mounts)
        buf_printf(out, "%s%s:%s%s", mount == mounts->items ? "" : ",", mount->source, mount->target,
                   mount->read_only ? ":ro" : "");
}

static const char *suffix_of(const char *image)
{
    return text_or(strrchr(text_base_name(image), '.'), "");
}

bool image_is_file(const char *image)
{
    return *image == '/' || text_after(image, "./") || text_after(image, "../") ||
           (!strstr(image, "://") && list_has(".sif,.sqsh,.squashfs,.tar", suffix_of(image)));
}

/* In order of preference. The options come from Enroot's plugin for Slurm, so it is closest to them. */
static const char *runtimes_for(const char *image)
{
    struct stat facts;
    if (!image_is_file(image))
        return text_after(image, "library://") || text_after(image, "oras://") ? "apptainer,singularity"
               : text_after(image, "localhost/")                               ? "podman"
                                                                               : "enroot,apptainer,singularity,podman";
    if (stat(image, &facts) == 0 && S_ISDIR(facts.st_mode))
        return "apptainer,singularity,podman";
    return streq(suffix_of(image), ".sif")   ? "apptainer,singularity"
           : streq(suffix_of(image), ".tar") ? "podman,apptainer,singularity"
                                             : "enroot,apptainer,singularity";
}

bool runtime_find(struct arena *arena, const char *image, const char *chosen, const char *search_path,
                  struct runtime *runtime, struct error *err)
{
    SCOPED(words, names);
    const char *able = runtimes_for(image), *wanted = text_or(chosen, able);
    const char *dirs = arena_printf(arena, "%s:/usr/local/bin:/usr/bin", text_or(search_path, ""));
    if (chosen && *chosen && !list_has(able, chosen))
        return FAIL(err, RUNTIME_VARIABLE " is %s, but the image %s needs one of %s", chosen, image, able);
    text_split(arena, wanted, ",", &names);
    VEC_EACH (name, &names) {
        runtime->path = path_search(arena, dirs, *name);
        runtime->kind = streq(*name, "enroot")   ? RUNTIME_ENROOT
                        : streq(*name, "podman") ? RUNTIME_PODMAN
                                                 : RUNTIME_APPTAINER;
        if (runtime->path)
            return true;
    }
    return FAIL(err, "--container-image needs a container runtime, and PATH has none that can run %s (%s)", image,
                wanted);
}
