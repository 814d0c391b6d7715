/* Denying devices: by a list in version 1, and by a small program in version 2. All others stay open. */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "hw/cgroup.h"

enum { NVIDIA_MAJOR = 195 };

struct device {
    bool is_block;
    uint32_t major, minor;
};

struct program {
    struct bpf_insn *items;
    size_t count, room;
};

/* An NVIDIA card's file may be made only when something first asks for it. */
static bool find_device(const char *file, struct device *device)
{
    struct stat facts;
    if (stat(file, &facts) != 0) {
        *device = (struct device){false, NVIDIA_MAJOR};
        return parse_u32(text_or(text_after(file, "/dev/nvidia"), ""), &device->minor);
    }
    *device = (struct device){S_ISBLK(facts.st_mode), major(facts.st_rdev), minor(facts.st_rdev)};
    return S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode);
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
static bool attach(const char *folder, const struct program *program, struct error *err)
{
    union bpf_attr load, link;
    memset(&load, 0, sizeof(load));
    memset(&link, 0, sizeof(link));
    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insns = (uintptr_t)program->items;
    load.insn_cnt = (uint32_t)program->count;
    load.license = (uintptr_t) "MIT";
    SCOPED_FD loaded = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    SCOPED_FD target = loaded < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    link.target_fd = (uint32_t)target;
    link.attach_bpf_fd = (uint32_t)loaded;
    link.attach_type = BPF_CGROUP_DEVICE;
    link.attach_flags = BPF_F_ALLOW_MULTI;
    return (target >= 0 && syscall(SYS_bpf, BPF_PROG_ATTACH, &link, sizeof(link)) == 0) ||
           FAIL(err, "cannot put a device filter on %s: %s", folder, strerror(errno));
}

bool cgroup_deny(const struct cgroup *group, const struct words *files, struct error *err)
{
    SCOPED(arena, arena);
    const char *folder = group->folders[CGROUP_DEVICES];
    if (!folder || !files->count)
        return true;
    struct program program = {0};
    bool v2 = cgroup_is_v2(folder), ok = true;
    emit_start(&program);
    VEC_EACH (file, files) {
        struct device device;
        if (!find_device(*file, &device))
            continue;
        emit_denial(&program, device);
        const char *rule =
            arena_printf(&arena, "%c %u:%u rwm", device.is_block ? 'b' : 'c', device.major, device.minor);
        ok = ok && (v2 || cgroup_write(folder, "devices.deny", rule, err));
    }
    emit_verdict(&program, true);
    ok = ok && (!v2 || attach(folder, &program, err));
    VEC_FREE(&program);
    return ok;
}
