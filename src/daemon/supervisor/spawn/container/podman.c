/* Podman. Its containers cannot be given other mounts once they are made, so each step makes one. What lasts under a
 * name is a local image, to which a writable step's changes are committed. */
#include <stdio.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/container/devices.h"
#include "daemon/supervisor/spawn/container/podman_mounts.h"
#include "daemon/supervisor/spawn/container/runtime.h"
#include "daemon/supervisor/spawn/container/variables.h"

#define PODMAN(call, ...) WORDS((call)->state->program, "--cgroup-manager=cgroupfs", __VA_ARGS__)
#define REPOSITORY "localhost/berth-container:"
#define VOLUME_FLAGS                                                                                                   \
    "ro,rw,bind,rbind,private,rprivate,shared,rshared,slave,rslave,unbindable,runbindable,suid,nosuid,dev,nodev,exec," \
    "noexec"

static const char *source_of(struct call *call)
{
    const char *image = call->container->image;
    if (!image_is_file(image))
        return image_full_name(&call->arena, image);
    return arena_printf(&call->arena, image_is_dir(image) ? "%s:O" : "docker-archive:%s", image);
}

/* Before 5.2, Podman without root has the user's systemd move it to a new scope, whatever its options say, and it finds
 * the bus by itself unless it is given an address. With "container" set, it moves itself on a machine without systemd.
 */
static bool prepare(struct call *call, UNUSED struct error *err)
{
    variables_give_runtime(call);
    env_put(&call->env, "DBUS_SESSION_BUS_ADDRESS=unix:path=/dev/null");
    env_unset(&call->env, "container");
    if (access(text_or(env_get(&call->env, "XDG_RUNTIME_DIR"), ""), W_OK) != 0) /* it was the login machine's */
        env_unset(&call->env, "XDG_RUNTIME_DIR");
    if (call->child->job->mount_namespace >= 0 && geteuid() != 0)
        podman_mounts_keep(&call->env);
    if (*call->container->name)
        call->state->root = arena_printf(&call->arena, REPOSITORY "%s", runtime_scoped_name(call));
    else
        call->state->root = (char *)source_of(call);
    return true;
}

static bool exists(struct call *call)
{
    const char *answer;
    return call_ask(call, PODMAN(call, "image", "exists", "--", call->state->root), &answer);
}

static bool remove_instance(struct call *call, struct error *err)
{
    const char *name = call->state->instance;
    return call_run(call, PODMAN(call, "rm", "--force", "--ignore", "--volumes", "--", name), err);
}

static bool ask(struct call *call, const char *const *words, const char **answer, struct error *err)
{
    return call_ask(call, words, answer) || FAIL(err, "podman failed: %s", *answer);
}

static bool ask_image(struct call *call, const char **id, struct error *err)
{
    return ask(call, PODMAN(call, "container", "inspect", "--format={{.Image}}", call->state->instance), id, err);
}

/* Only a container is made from every kind of source by Podman's own rule for when to pull. */
static bool create(struct call *call, struct error *err)
{
    if (!*call->container->name)
        return true;
    ContainerState *state = call->state;
    state->instance = (char *)call_unique_name(call);
    const char *id;
    return call_store(call, err) &&
           call_run(call, PODMAN(call, "create", "--quiet", "--name", state->instance, "--", source_of(call), "sh"),
                    err) &&
           ask_image(call, &id, err) && call_run(call, PODMAN(call, "tag", id, state->root), err) &&
           remove_instance(call, err);
}

static void add_mount(struct call *call, struct words *words, const struct mount *mount)
{
    SCOPED(words, flags);
    SCOPED(buf, known);
    text_split(&call->arena, mount->flags, ",", &flags);
    VEC_EACH (flag, &flags) {
        if (list_has(VOLUME_FLAGS, *flag) || (streq(mount->source, MOUNT_TMPFS) && !text_after(*flag, "x-"))) {
            buf_puts(&known, known.size ? "," : ":");
            buf_puts(&known, *flag);
        }
    }
    if (streq(mount->source, MOUNT_TMPFS))
        call_add(call, words, "--tmpfs=%s%s", mount->target, buf_text(&known));
    else
        call_add(call, words, "--volume=%s:%s%s", mount->source, mount->target, buf_text(&known));
}

static void add_files(struct call *call, struct words *words)
{
    SCOPED(words, files);
    const char *home = env_get(&call->env, "HOME");
    bool is_named = *call->container->name;
    if (is_named ? !call_is_writable(call) : call->container->writable == CHOICE__NO)
        call_add(call, words, "--read-only");
    call->state->commits = is_named && call_is_writable(call);
    if (call->container->mount_home == CHOICE__YES && home)
        call_add(call, words, "--volume=%s:%s", home, home);
    if (access("/dev/mqueue", F_OK) != 0) /* which it would insist on sharing */
        call_add(call, words, "--tmpfs=/dev/mqueue");
    VEC_EACH (mount, &call->mounts)
        add_mount(call, words, mount);
    VEC_EACH (gpu, &call->nvidia_gpus)
        call_add(call, words, "--device=nvidia.com/gpu=%s", *gpu);
    devices_list_channels(call, &files);
    devices_list_network(call, &files);
    VEC_EACH (file, &call->amd_files)
        VEC_PUSH(&files, *file);
    VEC_EACH (file, &files)
        call_add(call, words, "--device=%s", *file);
}

/* With cgroups of its own, the container would leave the job's. Without them it must have its own process ids, which
 * the tasks do not share, so they need the host's /proc. SELinux would keep it from the user's mounts. */
static bool add_command(struct call *call, struct words *words, UNUSED struct error *err)
{
    const Container *container = call->container;
    bool is_rootless = geteuid() != 0;
    call->state->instance = (char *)call_unique_name(call);
    VEC_PUSH(words, call->state->program);
    call_add_words(call, words,
                   "--cgroup-manager=cgroupfs run --quiet --cgroups=disabled --cgroupns=host --volume=/proc:/proc "
                   "--security-opt=label=disable --log-driver=none --http-proxy=false --sig-proxy=false");
    call_add(call, words, "--name=%s", call->state->instance);
    call_add(call, words, "--network=%s", list_has(container->unshare, "net") ? "none" : "host");
    call_add(call, words, "--ipc=%s", list_has(container->unshare, "ipc") ? "private" : "host");
    call_add(call, words, "--uts=%s", list_has(container->unshare, "uts") ? "private" : "host");
    if (is_rootless)
        call_add(call, words, "--group-add=keep-groups");
    if (is_rootless && container->remap_root != CHOICE__YES) {
        call_add(call, words, "--userns=keep-id");
        call_add(call, words, "--user=%u:%u", geteuid(), getegid());
    } else {
        call_add(call, words, "--user=0:0");
    }
    add_files(call, words);
    if (container->entrypoint == CHOICE__YES)
        variables_add_named(call, words); /* only then, since a saved image would have them */
    else
        call_add(call, words, "--entrypoint=");
    if (!*container->name && image_is_dir(container->image))
        call_add(call, words, "--rootfs");
    VEC_PUSH(words, "--");
    VEC_PUSH(words, call->state->root);
    return true;
}

/* A commit cannot take a variable away, so one that the image did not have is left empty. The value is
 * quoted as in a Containerfile, though Podman 4.3 keeps the backslashes. */
static void add_variable(struct call *call, struct words *words, const char *name, const struct env *of_image)
{
    SCOPED(buf, value);
    for (const char *at = text_or(env_get(of_image, name), ""); *at; at++) {
        if (strchr("\"\\$", *at))
            buf_puts(&value, "\\");
        buf_add(&value, at, 1);
    }
    call_add(call, words, "--change=ENV %s=\"%s\"", name, buf_text(&value));
}

/* What the entry point was given may be secret, and is not the image's. */
static bool put_variables_back(struct call *call, const char *id, struct words *words, struct error *err)
{
    static const char format[] = "--format={{range .Config.Env}}{{println .}}{{end}}";
    SCOPED(words, entries);
    SCOPED(env, of_image);
    const char *listed = "";
    if (call->state->n_passed_names && !ask(call, PODMAN(call, "image", "inspect", format, id), &listed, err))
        return false;
    text_split(&call->arena, listed, "\n", &entries);
    VEC_EACH (entry, &entries)
        if (strchr(*entry, '='))
            env_put(&of_image, *entry);
    for (size_t i = 0; i < call->state->n_passed_names; i++)
        add_variable(call, words, call->state->passed_names[i], &of_image);
    return true;
}

/* The container's entry point, command and user are Berth's, so the image's are put back. */
static bool commit(struct call *call, const char *image, struct error *err)
{
    static const char format[] = "--format=ENTRYPOINT={{if .Config.Entrypoint}}{{json .Config.Entrypoint}}{{else}}[]"
                                 "{{end}}\nCMD={{if .Config.Cmd}}{{json .Config.Cmd}}{{else}}[]{{end}}\n"
                                 "USER={{if .Config.User}}{{.Config.User}}{{else}}0{{end}}";
    SCOPED(words, changes);
    SCOPED(words, words);
    const char *id, *settings;
    if (!ask_image(call, &id, err) || !ask(call, PODMAN(call, "image", "inspect", format, id), &settings, err))
        return false;
    text_split(&call->arena, settings, "\n", &changes);
    VEC_PUSH(&words, call->state->program);
    call_add_words(call, &words, "--cgroup-manager=cgroupfs commit --quiet --pause=false");
    VEC_EACH (change, &changes)
        call_add(call, &words, "--change=%s", *change);
    if (!put_variables_back(call, id, &words, err))
        return false;
    VEC_PUSH(&words, call->state->instance);
    VEC_PUSH(&words, image);
    VEC_PUSH(&words, NULL);
    return call_run(call, words.items, err);
}

static const char *image_of_step(struct call *call)
{
    return arena_printf(&call->arena, REPOSITORY "%s", call_unique_name(call));
}

static bool save(struct call *call, const char *draft, struct error *err)
{
    const char *image = image_of_step(call);
    const char *answer;
    bool ok =
        commit(call, image, err) && call_run(call, PODMAN(call, "save", "--quiet", "--output", draft, image), err);
    call_ask(call, PODMAN(call, "rmi", "--no-prune", image), &answer);
    return ok;
}

/* Two steps' changes cannot be merged. Those that come second would undo the others, so they get another name. */
static bool keep_changes(struct call *call, struct error *err)
{
    const char *root = call->state->root, *own = image_of_step(call);
    const char *first, *present;
    if (!commit(call, own, err) || !ask_image(call, &first, err))
        return false;
    if (call_ask(call, PODMAN(call, "image", "inspect", "--format={{.Id}}", root), &present) &&
        !streq(first, present)) {
        dprintf(STDERR_FILENO,
                "berth: warning: another step has changed the container %s meanwhile; this one's changes are in "
                "--container-name=%s\n",
                call->state->name, call_unique_name(call));
        return true;
    }
    return call_run(call, PODMAN(call, "tag", own, root), err) && call_run(call, PODMAN(call, "untag", own, own), err);
}

static bool stop(struct call *call, struct error *err)
{
    bool ok = !call->state->commits || !call->state->is_ready || keep_changes(call, err);
    return remove_instance(call, err) && ok;
}

/* The image that it was made from stays. */
static bool remove_root(struct call *call, struct error *err)
{
    return !exists(call) || call_run(call, PODMAN(call, "untag", call->state->root, call->state->root), err);
}

const struct runtime podman_runtime = {
    .name = "podman",
    .is_joined = true,
    .empties_variables = true,
    .prepare = prepare,
    .exists = exists,
    .create = create,
    .add_command = add_command,
    .save = save,
    .stop = stop,
    .remove = remove_root,
};
