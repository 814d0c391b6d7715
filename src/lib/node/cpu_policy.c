#include "lib/node/cpu_policy.h"

#include <errno.h>

#include "lib/base/sysfs.h"

#define USER_SPACE "userspace"

const char *cpu_policy_find(struct arena *arena, uint32_t cpu_os)
{
    char dir[PATH_MAX];
    if (!realpath(sysfs_path(arena, "/sys/devices/system/cpu/cpu%u/cpufreq", cpu_os), dir))
        return NULL;
    return arena_strdup(arena, dir);
}

/* In order. */
static void read_numbers(const char *dir, const char *name, struct numbers *numbers)
{
    SCOPED(arena, arena);
    SCOPED(words, words);
    text_split(&arena, sysfs_text(&arena, dir, name), " ", &words);
    VEC_EACH (word, &words) {
        uint32_t number;
        if (parse_u32(*word, &number))
            VEC_PUSH(numbers, number);
    }
    numbers_sort_unique(numbers);
}

/* 0 if it cannot be read. */
static uint32_t read_khz(const char *dir, const char *name)
{
    uint64_t khz;
    return sysfs_number(dir, name, &khz) && khz <= UINT32_MAX ? (uint32_t)khz : 0;
}

void cpu_policy_list_cpus(const char *dir, struct numbers *cpus_os)
{
    read_numbers(dir, "affected_cpus", cpus_os);
}

static char *kernel_name(struct arena *arena, enum cpu_governor governor)
{
    char *name = arena_strdup(arena, keyword_name(&cpu_governor_words, governor));
    text_lower(name);
    return name;
}

bool cpu_policy_has_governor(const char *dir, enum cpu_governor governor)
{
    SCOPED(arena, arena);
    const char *listed = arena_printf(&arena, " %s ", sysfs_text(&arena, dir, "scaling_available_governors"));
    return strstr(listed, arena_printf(&arena, " %s ", kernel_name(&arena, governor))) != NULL;
}

/* ---- Frequencies ---- */

static uint32_t distance(uint32_t a, uint32_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static uint32_t choose_listed(const struct numbers *khz, uint32_t level)
{
    switch (level) {
    case CPU_FREQ_LOW:
        return khz->items[0];
    case CPU_FREQ_MEDIUM:
        return khz->items[(khz->count - 1) / 2];
    case CPU_FREQ_HIGH_BUT_ONE:
        return khz->items[khz->count - MIN(khz->count, 2)];
    case CPU_FREQ_HIGH:
        return khz->items[khz->count - 1];
    default:
        break;
    }
    uint32_t nearest = khz->items[0];
    VEC_EACH (each, khz)
        if (distance(*each, level) <= distance(nearest, level))
            nearest = *each;
    return nearest;
}

/* For a driver that has no table, such as intel_pstate or amd-pstate. Their steps are of about 100 MHz. */
static uint32_t choose_between(uint32_t least_khz, uint32_t most_khz, uint32_t level)
{
    enum { STEP_KHZ = 100000 };
    switch (level) {
    case CPU_FREQ_LOW:
        return least_khz;
    case CPU_FREQ_MEDIUM:
        return least_khz + (most_khz - least_khz) / 2;
    case CPU_FREQ_HIGH_BUT_ONE:
        return most_khz - MIN(most_khz - least_khz, STEP_KHZ);
    default:
        return MAX(least_khz, MIN(level, most_khz));
    }
}

/* 0 if the policy does not say what it can do. */
static uint32_t choose_khz(const char *dir, uint32_t level)
{
    SCOPED(numbers, listed);
    read_numbers(dir, "scaling_available_frequencies", &listed);
    if (listed.count)
        return choose_listed(&listed, level);
    uint32_t least_khz = read_khz(dir, "cpuinfo_min_freq"), most_khz = read_khz(dir, "cpuinfo_max_freq");
    return least_khz && least_khz <= most_khz ? choose_between(least_khz, most_khz, level) : 0;
}

/* The two limits hold a CPU at a single frequency under any governor, and some drivers have no "userspace". */
bool cpu_policy_plan(struct arena *arena, const char *dir, const struct cpu_freq *freq, CpuSettings *wanted,
                     struct error *err)
{
    cpu_settings__init(wanted);
    bool is_single = freq->most && !freq->least;
    if (cpu_policy_has_governor(dir, freq->governor))
        wanted->governor = kernel_name(arena, freq->governor);
    else if (!is_single)
        return FAIL(err, "its CPUs have no governor %s, but only %s", kernel_name(arena, freq->governor),
                    text_or(sysfs_text(arena, dir, "scaling_available_governors"), "none"));
    if (!freq->most)
        return true;
    wanted->most_khz = choose_khz(dir, freq->most);
    wanted->least_khz = is_single ? wanted->most_khz : MIN(choose_khz(dir, freq->least), wanted->most_khz);
    if (streq(wanted->governor, USER_SPACE))
        wanted->speed_khz = wanted->most_khz;
    return wanted->most_khz || FAIL(err, "%s does not say which frequencies there are", dir);
}

/* ---- The settings ---- */

bool cpu_policy_remember(struct arena *arena, const char *dir, const CpuSettings *wanted, CpuSettings *before,
                         struct error *err)
{
    CpuSettings found = *before;
    if (*wanted->governor && !*found.governor) {
        found.governor = (char *)sysfs_text(arena, dir, "scaling_governor");
        found.speed_khz = streq(found.governor, USER_SPACE) ? read_khz(dir, "scaling_setspeed") : 0;
    }
    if (wanted->most_khz && !found.most_khz) {
        found.least_khz = read_khz(dir, "scaling_min_freq");
        found.most_khz = read_khz(dir, "scaling_max_freq");
    }
    if ((*wanted->governor && !*found.governor) || (wanted->most_khz && (!found.least_khz || !found.most_khz)))
        return FAIL(err, "the present settings in %s cannot be read, so they could not be put back", dir);
    *before = found;
    return true;
}

static bool write_text(const char *dir, const char *name, const char *text, struct error *err)
{
    return sysfs_write(dir, name, text) || FAIL(err, "cannot write %s/%s: %s", dir, name, strerror(errno));
}

static bool write_khz(const char *dir, const char *name, uint32_t khz, struct error *err)
{
    SCOPED(arena, arena);
    return !khz || write_text(dir, name, arena_printf(&arena, "%u", khz), err);
}

/* Before Linux 5.4, the lower limit may at no time be above the upper one. */
static bool write_limits(const char *dir, const CpuSettings *settings, struct error *err)
{
    bool rises = settings->least_khz && settings->least_khz > read_khz(dir, "scaling_max_freq");
    bool ok = !rises || write_khz(dir, "scaling_max_freq", settings->most_khz, err);
    ok = write_khz(dir, "scaling_min_freq", settings->least_khz, err) && ok;
    return (rises || write_khz(dir, "scaling_max_freq", settings->most_khz, err)) && ok;
}

bool cpu_policy_write(const char *dir, const CpuSettings *settings, struct error *err)
{
    SCOPED(arena, arena);
    bool keeps_governor =
        !*settings->governor || streq(settings->governor, sysfs_text(&arena, dir, "scaling_governor"));
    bool ok = keeps_governor || write_text(dir, "scaling_governor", settings->governor, err);
    ok = write_limits(dir, settings, err) && ok;
    return (!streq(settings->governor, USER_SPACE) || write_khz(dir, "scaling_setspeed", settings->speed_khz, err)) &&
           ok;
}
