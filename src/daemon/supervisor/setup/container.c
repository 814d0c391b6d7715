/* Running a script or a task through Apptainer, Enroot or Podman. The runtime is the user's own process, inside the
 * job's cgroups, so it can do nothing that the job could not. */
#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/bits.h"
#include "lib/base/files.h"
#include "lib/base/procfs.h"
#include "lib/launch/container.h"

/* These describe the host's files, so the image's own stand unless the user says otherwise. */
#define OF_THE_IMAGE "PATH,LD_LIBRARY_PATH,LD_PRELOAD"
#define OF_THE_JOB "CUDA_VISIBLE_DEVICES,ROCR_VISIBLE_DEVICES,HIP_VISIBLE_DEVICES,CUDA_DEVICE_ORDER"

/* A command line that is being made. */
struct line {
    const struct supervisor *supervisor;
    const struct contained *what;
    const Container *container;
    struct runtime runtime;
    struct env *env;
    struct mounts mounts;
    struct words forced;      /* variables that override the image's */
    struct words nvidia, amd; /* the names of the first's GPUs, and the files of the second's */
    struct words words;
};

static void line_done(struct line *line)
{
    mounts_done(&line->mounts);
    words_done(&line->forced);
    words_done(&line->nvidia);
    words_done(&line->amd);
    words_done(&line->words);
}

PRINTF(2, 3) static void add(struct line *line, const char *format, ...)
{
    SCOPED(buf, word);
    va_list args;
    va_start(args, format);
    buf_vprintf(&word, format, args);
    va_end(args);
    VEC_PUSH(&line->words, arena_strdup(&line->env->arena, buf_text(&word)));
}

static void add_all(struct line *line, const char *words)
{
    text_split(&line->env->arena, words, " ", &line->words);
}

/* An emulated node has no devices. */
static void list_gpus(struct line *line)
{
    const Launch *launch = line->supervisor->launch;
    for (size_t i = 0; i < launch->n_devices; i++) {
        const Device *device = launch->devices[i];
        if (!(device->held & line->what->open))
            continue;
        const Gpu *gpu = line->supervisor->node_alloc->gpus[lowest_bit(device->held)];
        if (device->n_files && strstr(device->files[0], "/dev/nvidia"))
            VEC_PUSH(&line->nvidia, text_or(gpu->uuid, arena_printf(&line->env->arena, "%u", device->rank)));
        for (size_t j = 0; j < device->n_files; j++)
            if (strstr(device->files[j], "/dev/dri/"))
                VEC_PUSH(&line->amd, device->files[j]);
    }
}

/* Only the job's GPUs are put in the container, so they are numbered as behind a fence. */
static void renumber_gpus(struct line *line)
{
    struct visibility view = fence_view(line->supervisor, line->what->open);
    view.fenced = true;
    visibility_set(line->env, &view, line->what->gpus);
}

/* Enroot's "REGISTRY#NAME" becomes "REGISTRY/NAME". A name with no registry is Docker Hub's. */
static const char *full_name(struct arena *arena, const char *image)
{
    char *name = arena_strdup(arena, text_or(text_after(image, "docker://"), image)), *mark = strchr(name, '#');
    size_t first = strcspn(name, "/#");
    if (mark)
        *mark = '/';
    bool has_registry = mark || text_after(name, "localhost/") || (name[first] && strcspn(name, ".:") < first);
    return has_registry ? name : arena_printf(arena, "docker.io/%s", name);
}

static bool is_dir(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static bool is_archive(const char *image)
{
    return streq(text_or(strrchr(image, '.'), ""), ".tar") && !is_dir(image);
}

static void begin_apptainer(struct line *line)
{
    const Container *container = line->container;
    const char *image = container->image;
    add(line, "%s", line->runtime.path);
    add_all(line, "--quiet exec");
    add_all(line, line->nvidia.count ? "--nv" : line->amd.count ? "--rocm" : "");
    add_all(line, container->mount_home == CHOICE__NO ? "--no-home" : "");
    add_all(line, container->writable == CHOICE__YES ? "--writable-tmpfs" : "");
    add_all(line, container->remap_root == CHOICE__YES ? "--fakeroot" : "");
    VEC_EACH (mount, &line->mounts)
        add(line, "--bind=%s:%s%s", mount->source, mount->target, mount->read_only ? ":ro" : "");
    if (*container->work_dir)
        add(line, "--pwd=%s", container->work_dir);
    VEC_EACH (name, &line->forced)
        env_set(line->env,
                arena_printf(&line->env->arena, "%sENV_%s",
                             streq(text_base_name(line->runtime.path), "apptainer") ? "APPTAINER" : "SINGULARITY",
                             *name),
                "%s", env_get(line->env, *name));
    if (image_is_file(image))
        add(line, "%s%s", is_archive(image) ? "docker-archive:" : "", image);
    else if (strstr(image, "://") && !text_after(image, "docker://"))
        add(line, "%s", image);
    else
        add(line, "docker://%s", full_name(&line->env->arena, image));
}

/* Enroot starts only what has been imported. Tasks wait for each other, and later jobs find the file. */
static const char import_and_start[] =
    "enroot=$0 image=$1 file=$2; shift 2; mkdir -p \"${file%/*}\" || exit\n"
    "(flock 9 && [ -e \"$file\" ] || { rm -f \"$file.part\" && \"$enroot\" import -o \"$file.part\" \"$image\" >&2 &&"
    " mv \"$file.part\" \"$file\"; }) 9>\"$file.lock\" </dev/null || exit\n"
    "exec \"$enroot\" \"$@\"";

static const char *imported_file(const struct line *line)
{
    SCOPED(buf, path);
    const char *cache = env_get(line->env, "XDG_CACHE_HOME");
    buf_printf(&path, "%s%s/berth/", text_or(cache, text_or(env_get(line->env, "HOME"), ".")),
               cache && *cache ? "" : "/.cache");
    for (const char *at = line->container->image; *at; at++)
        buf_printf(&path, isalnum((unsigned char)*at) || strchr("._-", *at) ? "%c" : "+%02x", (unsigned char)*at);
    return arena_printf(&line->env->arena, "%s.sqsh", path.data);
}

static void add_enroot_variables(struct line *line)
{
    SCOPED(buf, gpus);
    text_join(&gpus, line->nvidia.items, line->nvidia.count, ",");
    env_set(line->env, "NVIDIA_VISIBLE_DEVICES", "%s", text_or(buf_text(&gpus), "void"));
    if (line->container->mount_home)
        env_set(line->env, "ENROOT_MOUNT_HOME", "%s", line->container->mount_home == CHOICE__YES ? "y" : "n");
    VEC_EACH (entry, &line->env->entries) {
        const char *name = arena_copy(&line->env->arena, *entry, strcspn(*entry, "="));
        bool is_plain = !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")] &&
                        !strchr(*entry, '\n');
        if (is_plain && (!list_has(OF_THE_IMAGE, name) || list_has(line->container->variables, name)))
            add_all(line, arena_printf(&line->env->arena, "--env %s", name));
    }
}

static void begin_enroot(struct line *line)
{
    const Container *container = line->container;
    const char *file = image_is_file(container->image) ? container->image : imported_file(line);
    if (file != container->image) {
        add_all(line, "/bin/sh -c");
        add(line, "%s", import_and_start);
    }
    add(line, "%s", line->runtime.path);
    if (file != container->image) {
        add(line, "docker://%s", text_or(text_after(container->image, "docker://"), container->image));
        add(line, "%s", file);
    }
    add_all(line, "start");
    add_all(line, container->writable == CHOICE__YES ? "--rw" : "");
    add_all(line, container->remap_root == CHOICE__YES ? "--root" : "");
    VEC_EACH (mount, &line->mounts) {
        add_all(line, "--mount");
        add(line, "%s:%s:none:x-create=auto,rbind%s", mount->source, mount->target, mount->read_only ? ",ro" : "");
    }
    add_enroot_variables(line);
    add_all(line, "--");
    add(line, "%s", file);
    if (!*container->work_dir)
        return;
    add_all(line, "/bin/sh -c");
    add(line, "cd \"$0\" && exec \"$@\"");
    add(line, "%s", container->work_dir);
}

static void add_podman_mounts(struct line *line)
{
    const char *home = env_get(line->env, "HOME");
    VEC_EACH (mount, &line->mounts)
        add(line, "--volume=%s:%s%s", mount->source, mount->target, mount->read_only ? ":ro" : "");
    if (line->container->mount_home == CHOICE__YES && home)
        add(line, "--volume=%s:%s", home, home);
    VEC_EACH (gpu, &line->nvidia)
        add(line, "--device=nvidia.com/gpu=%s", *gpu);
    add_all(line, line->amd.count ? "--device=/dev/kfd" : "");
    VEC_EACH (file, &line->amd)
        add(line, "--device=%s", *file);
}

/* With cgroups of its own, the container would leave the job's. */
static void begin_podman(struct line *line)
{
    enum { FIRST_KEPT_FD = 3 };
    const Container *container = line->container;
    add(line, "%s", line->runtime.path);
    add_all(line,
            "--cgroup-manager=cgroupfs run --rm --quiet --interactive --cgroups=disabled --network=host --ipc=host "
            "--uts=host --env-host --entrypoint=");
    add_all(line, access("/usr/libexec/podman/catatonit", X_OK) == 0 ? "--init" : ""); /* or TERM would be ignored */
    add_all(line, line->what->has_terminal ? "--tty" : "");
    add_all(line, geteuid() ? "--group-add=keep-groups" : "");
    add_all(line, geteuid() && container->remap_root != CHOICE__YES ? "--userns=keep-id" : "");
    add_all(line, container->writable == CHOICE__NO ? "--read-only" : "");
    if (line->what->pmi_fd >= 0 && dup2(line->what->pmi_fd, FIRST_KEPT_FD) >= 0) {
        add_all(line, "--preserve-fds=1");
        env_set_count(line->env, "PMI_FD", FIRST_KEPT_FD);
    }
    if (!is_dir(text_or(env_get(line->env, "XDG_RUNTIME_DIR"), ""))) /* it was the login machine's */
        env_unset(line->env, "XDG_RUNTIME_DIR");
    add_podman_mounts(line);
    if (*container->work_dir)
        add(line, "--workdir=%s", container->work_dir);
    VEC_EACH (name, &line->forced)
        add(line, "--env=%s", *name);
    add_all(line, image_is_file(container->image) && is_dir(container->image) ? "--rootfs --" : "--");
    if (!image_is_file(container->image))
        add(line, "%s", full_name(&line->env->arena, container->image));
    else
        add(line, is_dir(container->image) ? "%s:O" : "docker-archive:%s", container->image);
}

static void list_forced(struct line *line)
{
    SCOPED(words, names);
    struct arena *arena = &line->env->arena;
    text_split(arena, arena_printf(arena, OF_THE_JOB ",%s", line->container->variables), ",", &names);
    VEC_EACH (name, &names)
        if (env_get(line->env, *name))
            VEC_PUSH(&line->forced, *name);
}

static bool prepare(struct line *line, struct error *err)
{
    const Container *container = line->container;
    struct arena *arena = &line->env->arena;
    if (image_is_file(container->image) && access(container->image, R_OK) != 0)
        return FAIL(err, "cannot read the image %s: %s", container->image, strerror(errno));
    if (!runtime_find(arena, container->image, env_get(line->env, RUNTIME_VARIABLE), env_get(line->env, "PATH"),
                      &line->runtime, err) ||
        !mounts_parse(arena, container->mounts, "/", &line->mounts, err))
        return false;
    VEC_EACH (mount, &line->mounts)
        if (access(mount->source, F_OK) != 0)
            return FAIL(err, "cannot mount %s in the container: %s", mount->source, strerror(errno));
    if (line->what->script)
        VEC_PUSH(&line->mounts, (struct mount){line->what->script, line->what->script, true});
    if (line->runtime.kind != RUNTIME_APPTAINER)
        renumber_gpus(line);
    list_gpus(line);
    list_forced(line);
    return true;
}

void container_exec(const struct supervisor *supervisor, const struct contained *what, const struct words *command,
                    struct env *env, struct error *err)
{
    static void (*const begin[])(struct line * line) = {
        [RUNTIME_ENROOT] = begin_enroot, [RUNTIME_APPTAINER] = begin_apptainer, [RUNTIME_PODMAN] = begin_podman};
    SCOPED(line, line);
    line = (struct line){supervisor, what, what->container, .env = env};
    if (!prepare(&line, err))
        return;
    begin[line.runtime.kind](&line);
    VEC_EACH (word, command)
        VEC_PUSH(&line.words, *word);
    VEC_PUSH(&line.words, NULL);
    execve(line.words.items[0], (char **)line.words.items, env_array(env));
    error_set(err, "cannot run %s: %s", line.words.items[0], strerror(errno));
}

static bool has_children(uint32_t pid)
{
    SCOPED(numbers, below);
    process_descendants((pid_t)pid, &below);
    return below.count > 0;
}

/* Podman's container is below its conmon, which without a cgroup is not known to belong to a step. */
void container_drop_forwarders(struct numbers *pids)
{
    SCOPED(arena, arena);
    const char **names = ARENA_NEW(&arena, const char *, pids->count + 1);
    bool has_conmon = false;
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++) {
        uid_t uid;
        names[i] = process_name(&arena, (pid_t)pids->items[i], &uid);
        has_conmon |= streq(names[i], "conmon");
    }
    for (size_t i = 0; i < pids->count; i++) {
        bool of_podman = has_conmon && list_has("podman,conmon,podman-init", names[i]);
        bool of_apptainer = list_has("starter,starter-suid", names[i]) && has_children(pids->items[i]);
        if (!of_podman && !of_apptainer)
            pids->items[kept++] = pids->items[i];
    }
    pids->count = kept;
}
