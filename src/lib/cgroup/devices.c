#include "lib/cgroup/devices.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/sysfs.h"
#include "lib/cgroup/control.h"

enum { NVIDIA_MAJOR = 195, DRM_MAJOR = 226 };

struct device {
    bool is_block;
    uint32_t major, minor;
};

struct program {
    struct bpf_insn *items;
    size_t count, capacity;
};

enum finding { IS_DEVICE, IS_NO_DEVICE, IS_ABSENT, IS_UNKNOWN };

/* Of a driver that takes whichever is free; 0 if it is not loaded. */
static uint32_t find_major(const char *driver)
{
    SCOPED(arena, arena);
    SCOPED(words, lines);
    text_split(&arena, sysfs_text(&arena, "/proc", "devices"), "\n", &lines);
    VEC_EACH (line, &lines) {
        char *name;
        uint32_t number = (uint32_t)strtoul(*line, &name, 10);
        if (*name == ' ' && streq(name + 1, driver))
            return number;
    }
    return 0;
}

/* A driver may make a file only when something first asks for it. These end in their minor numbers. */
static bool find_by_name(const char *file, struct device *device)
{
    static const struct {
        const char *prefix;
        uint32_t major;
        const char *driver;
    } rows[] = {
        {"/dev/nvidia", NVIDIA_MAJOR},
        {"/dev/nvidia-caps/nvidia-cap", 0, "nvidia-caps"},
        {"/dev/dri/renderD", DRM_MAJOR},
        {"/dev/dri/card", DRM_MAJOR},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (!parse_u32(text_or(text_after(file, rows[i].prefix), ""), &device->minor))
            continue;
        device->is_block = false;
        device->major = rows[i].driver ? find_major(rows[i].driver) : rows[i].major;
        return device->major != 0;
    }
    return false;
}

static enum finding find_device(const char *file, struct device *device)
{
    struct stat facts;
    if (stat(file, &facts) == 0) {
        *device = (struct device){S_ISBLK(facts.st_mode), major(facts.st_rdev), minor(facts.st_rdev)};
        return S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode) ? IS_DEVICE : IS_NO_DEVICE;
    }
    if (errno != ENOENT)
        return IS_UNKNOWN;
    return find_by_name(file, device) ? IS_DEVICE : IS_ABSENT;
}

static void emit(struct program *program, uint8_t code, uint8_t target, uint8_t source, int16_t offset, uint32_t value)
{
    VEC_PUSH(program, (struct bpf_insn){code, target, source, offset, (int32_t)value});
}

static void emit_verdict(struct program *program, bool allowed)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* Leaves the device's kind, major and minor in registers 2, 3 and 4. */
static void emit_start(struct program *program)
{
    const uint8_t load = BPF_LDX | BPF_MEM | BPF_W;
    emit(program, load, BPF_REG_2, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, access_type), 0);
    emit(program, BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, UINT16_MAX);
    emit(program, load, BPF_REG_3, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major), 0);
    emit(program, load, BPF_REG_4, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor), 0);
}

/* Each test jumps past the verdict. */
static void emit_denial(struct program *program, struct device device)
{
    const uint8_t unless = BPF_JMP | BPF_JNE | BPF_K;
    emit(program, unless, BPF_REG_2, 0, 4, device.is_block ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR);
    emit(program, unless, BPF_REG_3, 0, 3, device.major);
    emit(program, unless, BPF_REG_4, 0, 2, device.minor);
    emit_verdict(program, false);
}

/* The kernel wants every byte that a call does not use to be zero. */
static bool attach(const char *dir, const struct program *program, struct error *err)
{
    union bpf_attr load, link;
    memset(&load, 0, sizeof(load));
    memset(&link, 0, sizeof(link));
    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insns = (uintptr_t)program->items;
    load.insn_cnt = (uint32_t)program->count;
    load.license = (uintptr_t) "MIT";
    SCOPED_FD loaded = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    SCOPED_FD target = loaded < 0 ? -1 : open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    link.target_fd = (uint32_t)target;
    link.attach_bpf_fd = (uint32_t)loaded;
    link.attach_type = BPF_CGROUP_DEVICE;
    link.attach_flags = BPF_F_ALLOW_MULTI;
    return (target >= 0 && syscall(SYS_bpf, BPF_PROG_ATTACH, &link, sizeof(link)) == 0) ||
           FAIL(err, "cannot put a device filter on %s: %s", dir, strerror(errno));
}

static bool deny_by_list(const char *dir, const struct device *devices, size_t count, struct error *err)
{
    SCOPED(arena, arena);
    for (const struct device *device = devices; device < devices + count; device++) {
        const char *rule =
            arena_printf(&arena, "%c %u:%u rwm", device->is_block ? 'b' : 'c', device->major, device->minor);
        if (!cgroup_write(dir, "devices.deny", rule, err))
            return false;
    }
    return true;
}

static bool deny_by_program(const char *dir, const struct device *devices, size_t count, struct error *err)
{
    struct program program = {0};
    emit_start(&program);
    for (size_t i = 0; i < count; i++)
        emit_denial(&program, devices[i]);
    emit_verdict(&program, true);
    bool ok = attach(dir, &program, err);
    VEC_FREE(&program);
    return ok;
}

bool cgroup_deny(const struct cgroup *group, const struct words *files, struct words *absent, struct error *err)
{
    SCOPED(arena, arena);
    const char *dir = group->dirs[CGROUP_DEVICES];
    if (!dir)
        return true;
    struct device *devices = ARENA_NEW(&arena, struct device, files->count);
    size_t count = 0;
    VEC_EACH (file, files) {
        enum finding finding = find_device(*file, &devices[count]);
        if (finding == IS_UNKNOWN)
            return FAIL(err, "cannot tell which device %s is: %s", *file, strerror(errno));
        if (finding == IS_ABSENT)
            VEC_PUSH(absent, *file);
        if (finding == IS_DEVICE)
            count++;
    }
    if (!count)
        return true;
    if (cgroup_is_v2(dir))
        return deny_by_program(dir, devices, count, err);
    return deny_by_list(dir, devices, count, err);
}
