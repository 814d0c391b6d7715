#include "daemon/supervisor/spawn/plugins/container.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/bits.h"
#include "lib/base/files.h"
#include "lib/launch/container.h"

/* These describe the host's files, so the image's own stand unless the user says otherwise. */
static const char *const variables_of_image[] = {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"};
/* These always override the image's. */
static const char *const variables_of_job[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                               "CUDA_DEVICE_ORDER"};

/* A runtime's command line, while it is being made. */
struct invocation {
    const struct spawn_job *job;
    const struct container_use *use;
    const Container *container;
    struct env *env;
    struct arena *arena;
    struct runtime runtime;
    struct mounts mounts;
    struct words forced;      /* the names of the variables that override the image's */
    struct words nvidia_gpus; /* UUIDs or numbers */
    struct words amd_files;
    struct words words;
};

static void invocation_done(struct invocation *call)
{
    mounts_done(&call->mounts);
    words_done(&call->forced);
    words_done(&call->nvidia_gpus);
    words_done(&call->amd_files);
    words_done(&call->words);
}

PRINTF(2, 3) static void add(struct invocation *call, const char *format, ...)
{
    SCOPED(buf, word);
    va_list args;
    va_start(args, format);
    buf_vprintf(&word, format, args);
    va_end(args);
    VEC_PUSH(&call->words, arena_strdup(call->arena, buf_text(&word)));
}

/* Several fixed words, with spaces between. */
static void add_words(struct invocation *call, const char *words)
{
    text_split(call->arena, words, " ", &call->words);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (streq(names[i], name))
            return true;
    return false;
}

/* Enroot's "REGISTRY#NAME" becomes "REGISTRY/NAME". A name with no registry is Docker Hub's. */
static const char *full_image_name(struct arena *arena, const char *image)
{
    char *name = arena_strdup(arena, text_or(text_after(image, "docker://"), image));
    char *mark = strchr(name, '#');
    if (mark) {
        *mark = '/';
        return name;
    }
    size_t first_part = strcspn(name, "/");
    bool starts_with_host = name[first_part] && strcspn(name, ".:") < first_part;
    if (starts_with_host || text_after(name, "localhost/"))
        return name;
    return arena_printf(arena, "docker.io/%s", name);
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

/* ---- Apptainer ---- */

static void add_apptainer_image(struct invocation *call)
{
    const char *image = call->container->image;
    if (image_is_file(image))
        add(call, "%s%s", is_archive(image) ? "docker-archive:" : "", image);
    else if (strstr(image, "://") && !text_after(image, "docker://"))
        add(call, "%s", image);
    else
        add(call, "docker://%s", full_image_name(call->arena, image));
}

static void invoke_apptainer(struct invocation *call)
{
    const Container *container = call->container;
    add(call, "%s", call->runtime.path);
    add_words(call, "--quiet exec");
    if (call->nvidia_gpus.count)
        add(call, "--nv");
    else if (call->amd_files.count)
        add(call, "--rocm");
    if (container->mount_home == CHOICE__NO)
        add(call, "--no-home");
    if (container->writable == CHOICE__YES)
        add(call, "--writable-tmpfs");
    if (container->remap_root == CHOICE__YES)
        add(call, "--fakeroot");
    VEC_EACH (mount, &call->mounts)
        add(call, "--bind=%s:%s%s", mount->source, mount->target, mount->read_only ? ":ro" : "");
    if (*container->work_dir)
        add(call, "--pwd=%s", container->work_dir);

    const char *prefix = streq(text_base_name(call->runtime.path), "apptainer") ? "APPTAINER" : "SINGULARITY";
    VEC_EACH (name, &call->forced)
        env_set(call->env, arena_printf(call->arena, "%sENV_%s", prefix, *name), "%s", env_get(call->env, *name));
    add_apptainer_image(call);
}

/* ---- Enroot ---- */

/* Enroot starts only what has been imported. Tasks wait for each other, and later jobs find the file. */
static const char import_and_start[] =
    "enroot=$0 image=$1 file=$2; shift 2; mkdir -p \"${file%/*}\" || exit\n"
    "(flock 9 && [ -e \"$file\" ] || { rm -f \"$file.part\" && \"$enroot\" import -o \"$file.part\" \"$image\" >&2 &&"
    " mv \"$file.part\" \"$file\"; }) 9>\"$file.lock\" </dev/null || exit\n"
    "exec \"$enroot\" \"$@\"";

static const char *imported_file(const struct invocation *call)
{
    SCOPED(buf, path);
    const char *cache = env_get(call->env, "XDG_CACHE_HOME");
    if (cache && *cache)
        buf_printf(&path, "%s/berth/", cache);
    else
        buf_printf(&path, "%s/.cache/berth/", text_or(env_get(call->env, "HOME"), "."));
    for (const char *at = call->container->image; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("._-", *at))
            buf_add(&path, at, 1);
        else
            buf_printf(&path, "+%02x", (unsigned char)*at);
    }
    return arena_printf(call->arena, "%s.sqsh", path.data);
}

static bool enroot_passes(const struct invocation *call, const char *name, const char *entry)
{
    if (name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")])
        return false;
    if (!*name || strchr(entry, '\n'))
        return false;
    if (is_among(name, variables_of_image, COUNT(variables_of_image)))
        return is_among(name, call->forced.items, call->forced.count);
    return true;
}

static void add_enroot_variables(struct invocation *call)
{
    SCOPED(buf, gpus);
    text_join(&gpus, call->nvidia_gpus.items, call->nvidia_gpus.count, ",");
    env_set(call->env, "NVIDIA_VISIBLE_DEVICES", "%s", text_or(buf_text(&gpus), "void"));
    if (call->container->mount_home)
        env_set(call->env, "ENROOT_MOUNT_HOME", "%s", call->container->mount_home == CHOICE__YES ? "y" : "n");
    VEC_EACH (entry, &call->env->entries) {
        const char *name = arena_copy(call->arena, *entry, strcspn(*entry, "="));
        if (enroot_passes(call, name, *entry)) {
            add(call, "--env");
            add(call, "%s", name);
        }
    }
}

/* Returns the file to start. */
static const char *add_enroot_program(struct invocation *call)
{
    const char *image = call->container->image;
    if (image_is_file(image)) {
        add(call, "%s", call->runtime.path);
        return image;
    }
    const char *file = imported_file(call);
    add_words(call, "/bin/sh -c");
    add(call, "%s", import_and_start);
    add(call, "%s", call->runtime.path);
    add(call, "docker://%s", text_or(text_after(image, "docker://"), image));
    add(call, "%s", file);
    return file;
}

static void invoke_enroot(struct invocation *call)
{
    const Container *container = call->container;
    const char *file = add_enroot_program(call);
    add(call, "start");
    if (container->writable == CHOICE__YES)
        add(call, "--rw");
    if (container->remap_root == CHOICE__YES)
        add(call, "--root");
    VEC_EACH (mount, &call->mounts) {
        add(call, "--mount");
        add(call, "%s:%s:none:x-create=auto,rbind%s", mount->source, mount->target, mount->read_only ? ",ro" : "");
    }
    add_enroot_variables(call);
    add(call, "--");
    add(call, "%s", file);
    if (*container->work_dir) {
        add_words(call, "/bin/sh -c");
        add(call, "cd \"$0\" && exec \"$@\"");
        add(call, "%s", container->work_dir);
    }
}

/* ---- Podman ---- */

static void add_podman_mounts(struct invocation *call)
{
    VEC_EACH (mount, &call->mounts)
        add(call, "--volume=%s:%s%s", mount->source, mount->target, mount->read_only ? ":ro" : "");
    const char *home = env_get(call->env, "HOME");
    if (call->container->mount_home == CHOICE__YES && home)
        add(call, "--volume=%s:%s", home, home);
    VEC_EACH (gpu, &call->nvidia_gpus)
        add(call, "--device=nvidia.com/gpu=%s", *gpu);
    if (call->amd_files.count)
        add(call, "--device=/dev/kfd");
    VEC_EACH (file, &call->amd_files)
        add(call, "--device=%s", *file);
}

static void add_podman_image(struct invocation *call)
{
    const char *image = call->container->image;
    if (!image_is_file(image)) {
        add(call, "--");
        add(call, "%s", full_image_name(call->arena, image));
    } else if (is_dir(image)) {
        add_words(call, "--rootfs --");
        add(call, "%s:O", image);
    } else {
        add(call, "--");
        add(call, "docker-archive:%s", image);
    }
}

/* With cgroups of its own, the container would leave the job's. */
static void invoke_podman(struct invocation *call)
{
    enum { FIRST_PRESERVED_FD = 3 };
    const Container *container = call->container;
    bool is_rootless = geteuid() != 0;
    add(call, "%s", call->runtime.path);
    add_words(call, "--cgroup-manager=cgroupfs run --rm --quiet --interactive --cgroups=disabled --network=host "
                    "--ipc=host --uts=host --env-host --entrypoint=");
    if (access("/usr/libexec/podman/catatonit", X_OK) == 0)
        add(call, "--init"); /* or TERM would be ignored */
    if (call->use->has_terminal)
        add(call, "--tty");
    if (is_rootless)
        add(call, "--group-add=keep-groups");
    if (is_rootless && container->remap_root != CHOICE__YES)
        add(call, "--userns=keep-id");
    if (container->writable == CHOICE__NO)
        add(call, "--read-only");
    if (call->use->pmi_fd >= 0 && dup2(call->use->pmi_fd, FIRST_PRESERVED_FD) >= 0) {
        add(call, "--preserve-fds=1");
        env_set_count(call->env, "PMI_FD", FIRST_PRESERVED_FD);
    }
    if (!is_dir(text_or(env_get(call->env, "XDG_RUNTIME_DIR"), ""))) /* it was the login machine's */
        env_unset(call->env, "XDG_RUNTIME_DIR");
    add_podman_mounts(call);
    if (*container->work_dir)
        add(call, "--workdir=%s", container->work_dir);
    VEC_EACH (name, &call->forced)
        add(call, "--env=%s", *name);
    add_podman_image(call);
}

/* ---- Any runtime ---- */

/* An emulated node has no devices. */
static void list_gpus(struct invocation *call)
{
    const struct run *run = call->job->run;
    for (size_t i = 0; i < run->launch->n_devices; i++) {
        const Device *device = run->launch->devices[i];
        if (!(device->held & call->use->open_gpus))
            continue;
        const Gpu *gpu = run->node_alloc->gpus[lowest_bit(device->held)];
        if (device->n_files && strstr(device->files[0], "/dev/nvidia"))
            VEC_PUSH(&call->nvidia_gpus, text_or(gpu->uuid, arena_printf(call->arena, "%u", device->rank)));
        for (size_t j = 0; j < device->n_files; j++)
            if (strstr(device->files[j], "/dev/dri/"))
                VEC_PUSH(&call->amd_files, device->files[j]);
    }
}

/* Only the job's GPUs are put in the container, so they are numbered as if the others were denied. */
static void renumber_gpus(struct invocation *call)
{
    struct visibility view = confine_visibility(call->job->confine, call->use->open_gpus);
    view.is_confined = true;
    visibility_set(call->env, &view, call->use->gpus);
}

static void list_forced(struct invocation *call)
{
    SCOPED(words, names);
    for (size_t i = 0; i < COUNT(variables_of_job); i++)
        VEC_PUSH(&names, variables_of_job[i]);
    text_split(call->arena, call->container->variables, ",", &names);
    VEC_EACH (name, &names)
        if (env_get(call->env, *name))
            VEC_PUSH(&call->forced, *name);
}

static bool prepare(struct invocation *call, struct error *err)
{
    const Container *container = call->container;
    if (image_is_file(container->image) && access(container->image, R_OK) != 0)
        return FAIL(err, "cannot read the image %s: %s", container->image, strerror(errno));
    const char *chosen = env_get(call->env, RUNTIME_VARIABLE);
    if (!runtime_find(call->arena, container->image, chosen, env_get(call->env, "PATH"), &call->runtime, err))
        return false;
    if (!mounts_parse(call->arena, container->mounts, "/", &call->mounts, err))
        return false;
    VEC_EACH (mount, &call->mounts)
        if (access(mount->source, F_OK) != 0)
            return FAIL(err, "cannot mount %s in the container: %s", mount->source, strerror(errno));

    const char *script = call->use->script;
    if (script)
        VEC_PUSH(&call->mounts, (struct mount){.source = script, .target = script, .read_only = true});
    if (call->runtime.kind != RUNTIME_APPTAINER)
        renumber_gpus(call);
    list_gpus(call);
    list_forced(call);
    return true;
}

static bool exec_runtime(struct child *child, struct error *err)
{
    static void (*const invoke[])(struct invocation *) = {
        [RUNTIME_ENROOT] = invoke_enroot,
        [RUNTIME_APPTAINER] = invoke_apptainer,
        [RUNTIME_PODMAN] = invoke_podman,
    };
    const struct container_use *use = &child->process->container;
    if (!use->container)
        return true;
    SCOPED(invocation, call);
    call = (struct invocation){
        .job = child->job,
        .use = use,
        .container = use->container,
        .env = &child->env,
        .arena = &child->env.arena,
    };
    if (!prepare(&call, err))
        return false;
    invoke[call.runtime.kind](&call);
    VEC_EACH (word, &child->command)
        VEC_PUSH(&call.words, *word);
    VEC_PUSH(&call.words, NULL);
    execve(call.words.items[0], (char **)call.words.items, env_array(call.env));
    return FAIL(err, "cannot run %s: %s", call.words.items[0], strerror(errno));
}

const struct spawn_plugin container_plugin = {
    .kinds = PROCESS_COMMANDS,
    .stages[STAGE_EXEC] = exec_runtime,
};
