#include "lib/options/job_values.h"

#include <inttypes.h>
#include <signal.h>

#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/launch/bind_options.h"
#include "lib/launch/rlimits.h"
#include "lib/model/gpu_freq.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"
#include "lib/model/record_flags.h"
#include "lib/model/request.h"

static void *field_of(const struct parser *parser)
{
    return (char *)parser->record + parser->row->offset;
}

static struct job_options *options_of(const struct parser *parser)
{
    return parser->record;
}

static JobSpec *spec_of(const struct parser *parser)
{
    return &options_of(parser)->spec;
}

/* For a count, which may have blanks before it as in parser_read_number(). */
static const char *skip_blanks(const char *value)
{
    return value + strspn(value, " ");
}

/* A script that works out a fraction may come to "1.0". */
bool read_gpu_count(struct parser *parser, const char *value)
{
    value = skip_blanks(value);
    const char *point = gpu_fraction_is_named(value) ? strrchr(value, '.') : NULL;
    bool is_whole = point && !point[1 + strspn(point + 1, "0")];
    const char *whole = is_whole ? arena_copy(&parser->arena, value, (size_t)(point - value)) : "";
    *(const char **)field_of(parser) = gres_count_gpus(whole, "gpu") ? whole : value;
    return true;
}

/* Leaves out what Slurm passes over: blanks before an index, empty entries, and a % with no count. The controller
 * checks the rest. */
bool read_array(struct parser *parser, const char *value)
{
    SCOPED(words, entries);
    SCOPED(buf, list);
    text_split(&parser->arena, value, ",", &entries);
    VEC_EACH (entry, &entries) {
        buf_separate(&list, ",");
        buf_puts(&list, skip_blanks(*entry));
    }
    if (list.size && list.data[list.size - 1] == '%')
        buf_resize(&list, list.size - 1);
    spec_of(parser)->array = list.size ? arena_strdup(&parser->arena, list.data) : (char *)value;
    return true;
}

static bool read_node_counts(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    spec->node_counts = (char *)value;
    if (node_counts_parse(value, &(struct node_counts){0}, &spec->min_nodes, &spec->max_nodes))
        return true;
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "\"%s\" is not a valid node count", value);
    error_hint(&parser->err, "write " NODE_COUNTS_GRAMMAR);
    return false;
}

bool read_nodes(struct parser *parser, const char *value)
{
    value = skip_blanks(value);
    if (strpbrk(value, ",:"))
        return read_node_counts(parser, value);
    spec_of(parser)->node_counts = "";
    const char *dash = strchrnul(value, '-');
    uint64_t least, most;
    if (!parse_count(arena_copy(&parser->arena, value, (size_t)(dash - value)), &least) ||
        !parse_count(*dash ? dash + 1 : value, &most) || !most || most > MAX_TASKS) {
        parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "\"%s\" is not a valid node count",
                        value);
        error_hint(&parser->err, "write a number or a range, such as 2 or 2-4%s",
                   strchr(value, '$') && parser->source == FROM_SCRIPT ? "; variables are not expanded in #SBATCH lines"
                                                                       : "");
        return false;
    }
    if (most < least)
        return parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status,
                               "Maximum node count %" PRIu64 " is less than minimum node count %" PRIu64, most, least);
    spec_of(parser)->min_nodes = (uint32_t)MAX(least, 1);
    spec_of(parser)->max_nodes = (uint32_t)most;
    return true;
}

bool read_minutes(struct parser *parser, const char *value)
{
    uint32_t *minutes = field_of(parser);
    if (!parse_minutes(value, minutes))
        return parser_reject(parser, value, "minutes, MM:SS, HH:MM:SS, D-HH, D-HH:MM or D-HH:MM:SS");
    if (!*minutes)
        *minutes = UNLIMITED;
    return true;
}

bool read_date(struct parser *parser, const char *value)
{
    size_t bad_at;
    if (parse_date(value, clock_wall_ms() / 1000, DATE_FUTURE, field_of(parser), &bad_at))
        return true;
    parser_complain(parser, COMPLAINT_BARE, parser->syntax->usage_status, "Invalid time specification (pos=%zu): %s",
                    bad_at, value);
    error_hint(&parser->err, "write a time such as 16:00, now+1hour, tomorrow or 2030-01-20T12:34");
    return false;
}

bool read_size(struct parser *parser, const char *value)
{
    if (!parse_megabytes(skip_blanks(value), field_of(parser)))
        return parser_reject(parser, value, "a whole number of megabytes, or one that ends in K, M, G or T");
    return true;
}

bool read_gpu_size(struct parser *parser, const char *value)
{
    if (!parse_decimal_megabytes(skip_blanks(value), field_of(parser)))
        return parser_reject(parser, value, "a size such as 500M, 5G or 1.5G");
    return true;
}

bool read_memory(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    if (streq(parser->row->names, "mem"))
        spec->mem_basis = MEMORY_BASIS__PER_NODE;
    else if (streq(parser->row->names, "mem-per-cpu"))
        spec->mem_basis = MEMORY_BASIS__PER_CPU;
    else
        spec->mem_basis = MEMORY_BASIS__PER_GPU;
    return read_size(parser, value);
}

static bool parse_warning(struct arena *arena, const char *value, JobSpec *spec)
{
    enum { DEFAULT_SECONDS = 60 };
    const char *colon = strchr(value, ':');
    const char *flags = colon ? arena_copy(arena, value, (size_t)(colon - value)) : "";
    if (strspn(flags, "BbRr") != strlen(flags))
        return false;
    spec->warn_batch = strpbrk(flags, "Bb") != NULL;

    const char *name = colon ? colon + 1 : value;
    if (!parse_signal(arena_copy(arena, name, strcspn(name, "@")), &spec->warn_signal))
        return false;

    const char *at = strchr(name, '@');
    spec->warn_seconds = DEFAULT_SECONDS;
    if (at && !parse_u32(at + 1, &spec->warn_seconds))
        return false;
    return spec->warn_seconds <= UINT16_MAX;
}

bool read_signal(struct parser *parser, const char *value)
{
    if (!parse_warning(&parser->arena, value, spec_of(parser)))
        return parser_reject(parser, value, "[B:]SIGNAL[@SECONDS], such as B:USR1@90");
    return true;
}

static bool read_turns(const struct words *levels, size_t level, Turns *turns)
{
    static const char *const names[] = {"*", "block", "cyclic", "fcyclic"};
    const char *word = level < levels->count ? levels->items[level] : "*";
    for (*turns = 0; *turns < COUNT(names); ++*turns)
        if (strcaseeq(word, names[*turns]))
            return true;
    return false;
}

static const struct keywords distribution_words =
    KEYWORDS({"*", DISTRIBUTION__BLOCK}, {"block", DISTRIBUTION__BLOCK}, {"cyclic", DISTRIBUTION__CYCLIC},
             {"arbitrary", DISTRIBUTION__ARBITRARY});

static bool read_distribution_word(JobSpec *spec, struct arena *arena, const char *word)
{
    SCOPED(words, levels);
    if (list_has_ignoring_case("pack,nopack", word)) {
        spec->pack = strcaseeq(word, "pack");
        spec->no_pack = !spec->pack;
        return true;
    }
    if (text_after(word, "plane")) {
        const char *size = text_or(text_after(word, "plane="), text_or(getenv("SLURM_DIST_PLANESIZE"), ""));
        spec->distribution = DISTRIBUTION__PLANE;
        return parse_u32(size, &spec->plane_size) && spec->plane_size;
    }
    text_split(arena, word, ":", &levels);
    if (levels.count > 3 || !read_turns(&levels, 1, &spec->socket_turns) || !read_turns(&levels, 2, &spec->core_turns))
        return false;
    const char *first = levels.count ? levels.items[0] : "";
    spec->plane_size = 0;
    const struct keyword *method = keyword_find(&distribution_words, first);
    if (!method)
        return false;
    spec->distribution = method->value;
    return true;
}

bool read_distribution(struct parser *parser, const char *value)
{
    SCOPED(words, words);
    spec_of(parser)->names_distribution = true;
    spec_of(parser)->pack = spec_of(parser)->no_pack = false;
    text_split(&parser->arena, value, ",", &words);
    VEC_EACH (word, &words)
        if (!read_distribution_word(spec_of(parser), &parser->arena, *word))
            return parser_reject(parser, value,
                                 "block, cyclic, plane=SIZE or arbitrary, and then :block, :cyclic or :fcyclic for "
                                 "sockets and for cores");
    return true;
}

bool read_hint(struct parser *parser, const char *value)
{
    SCOPED(words, hints);
    options_of(parser)->hint = value;
    text_split(&parser->arena, value, ",", &hints);
    bool ok = hints.count > 0;
    VEC_EACH (hint, &hints)
        if (!list_has_ignoring_case("nomultithread,multithread,compute_bound,memory_bound", *hint))
            ok = false;
    if (!ok)
        return parser_complain(
            parser, COMPLAINT_ERROR, 1,
            "unrecognized --hint argument \"%s\"; write nomultithread, multithread, compute_bound or memory_bound",
            value);
    return true;
}

bool read_node_info(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    uint32_t *counts[] = {&spec->sockets_per_node, &spec->cores_per_socket, &spec->threads_per_core};
    SCOPED(words, parts);
    text_split(&parser->arena, value, ":", &parts);
    bool ok = parts.count && parts.count <= COUNT(counts);
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = streq(parts.items[i], "*") || parse_u32(parts.items[i], counts[i]);
    if (!ok)
        return parser_reject(parser, value, "SOCKETS[:CORES[:THREADS]]");
    return true;
}

bool read_tres_per_task(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    SCOPED(gres_list, list);
    SCOPED(buf, gpus);
    SCOPED(buf, others);
    bool ok = gres_parse(&parser->arena, value, NULL, &list);
    VEC_EACH (entry, &list) {
        bool is_gpu = strcaseeq(entry->name, "gpu");
        bool is_cpu = strcaseeq(entry->name, "cpu");
        if (strchr(entry->name, '/') || ((is_gpu || is_cpu) && entry->count > MAX_TASKS))
            ok = false;
        if (is_cpu) {
            spec->cpus_per_task = (uint32_t)entry->count;
            continue;
        }
        struct buf *text = is_gpu ? &gpus : &others;
        buf_separate(text, ",");
        if (!is_gpu)
            buf_printf(text, "%s:", entry->name);
        if (*entry->type)
            buf_printf(text, "%s:", entry->type);
        buf_number(text, entry->count);
    }
    if (gpus.size)
        spec->gpus_per_task = arena_strdup(&parser->arena, gpus.data);
    spec->gres_per_task = arena_strdup(&parser->arena, buf_text(&others));
    if (!ok)
        return parser_reject(parser, value, "a list of cpu=COUNT and gres/NAME[:TYPE]=COUNT");
    return true;
}

bool read_gpu_freq(struct parser *parser, const char *value)
{
    spec_of(parser)->gpu_freq = (char *)value;
    if (gpu_freq_parse(value, &(struct gpu_freq){0}))
        return true;
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Invalid --gpu-freq argument: %s", value);
    error_hint(&parser->err, "write " GPU_FREQ_GRAMMAR);
    return false;
}

bool read_switches(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    const char *rest = value;
    uint64_t count = 0;
    if (!spec->switch_wait_s)
        spec->switch_wait_s = UNLIMITED;
    bool ok = scan_number(&rest, INT32_MAX, &count);
    if (ok && *rest)
        ok = *rest == '@' && parse_seconds(rest + 1, &spec->switch_wait_s);
    spec->switches = (uint32_t)count;
    if (!ok)
        return parser_reject(parser, value, "a count, with any longest wait after it, as in 1@10:00");
    return true;
}

bool read_switch_wait(struct parser *parser, const char *value)
{
    if (!parse_seconds(value, &spec_of(parser)->switch_wait_s))
        return parser_reject(parser, value, "a time, as in 10:00");
    return true;
}

bool read_gpu_links(struct parser *parser, const char *value)
{
    spec_of(parser)->gpu_links = (char *)value;
    if (!link_policy_parse(value, &(struct link_policy){0}))
        return parser_reject(parser, value, LINKS_GRAMMAR);
    return true;
}

bool read_gpu_share(struct parser *parser, const char *value)
{
    spec_of(parser)->gpu_share = (char *)value;
    return streq(value, "pack") || streq(value, "spread") || parser_reject(parser, value, "pack or spread");
}

bool read_gpu_bind(struct parser *parser, const char *value)
{
    SCOPED(bind_method, method);
    spec_of(parser)->gpu_bind = (char *)value;
    if (gpu_bind_parse(value, &method))
        return true;
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Invalid --gpu-bind argument: %s", value);
    error_hint(&parser->err, "write none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST");
    return false;
}

/* Only GPUs, whole or in part, are handed to tasks; a method for another resource is checked and has no effect. */
bool read_tres_bind(struct parser *parser, const char *value)
{
    SCOPED(words, entries);
    text_split(&parser->arena, value, "+", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(bind_method, unused);
        const char *name = text_or(text_after(*entry, "gres/"), text_or(text_after(*entry, "gres:"), ""));
        const char *colon = strchr(name, ':');
        if (!colon || !gpu_bind_parse(colon + 1, &unused))
            return parser_reject(parser, value, "gres/gpu:METHOD, with a method of --gpu-bind");
        if (list_has_ignoring_case("gpu,shard,mps", arena_copy(&parser->arena, name, (size_t)(colon - name))))
            spec_of(parser)->gpu_bind = (char *)colon + 1;
    }
    return true;
}

bool read_network(struct parser *parser, const char *value)
{
    spec_of(parser)->network = (char *)value;
    spec_of(parser)->channel_per_segment = list_has_ignoring_case(value, "unique-channel-per-segment");
    return true;
}

/* n, for network cards, has no effect. */
bool read_accel_bind(struct parser *parser, const char *value)
{
    if (strchr(value, 'g'))
        spec_of(parser)->gpu_bind = strchr(value, 'v') ? "verbose,closest" : "closest";
    if (value[strspn(value, "gnv")])
        return parser_reject(parser, value, "some of the letters g, n and v");
    return true;
}

static bool read_flags(struct parser *parser, const struct keywords *table, const char *list, uint32_t *flags)
{
    SCOPED(words, words);
    SCOPED(buf, known);
    *flags = flags_parse(table, list);
    text_split(&parser->arena, list, ",", &words);
    VEC_EACH (word, &words) {
        if (keyword_find(table, *word))
            continue;
        keywords_list(&known, table);
        return parser_reject(parser, *word, arena_printf(&parser->arena, "some of %s", known.data));
    }
    return true;
}

bool read_cpu_bind(struct parser *parser, const char *value)
{
    SCOPED(bind_method, method);
    options_of(parser)->cpu_bind = value;
    if (!cpu_bind_parse(value, &method))
        return parser_reject(parser, value,
                             "[verbose,] and then none, threads, cores, sockets, ldoms, rank, rank_ldom, or map_cpu, "
                             "mask_cpu, map_ldom or mask_ldom with :LIST");
    return true;
}

bool read_gres_flags(struct parser *parser, const char *value)
{
    uint32_t *flags = &spec_of(parser)->gres_flags;
    if (!read_flags(parser, &gres_flag_words, value, flags))
        return false;
    if ((*flags & GRES_ENFORCE_BINDING) && (*flags & GRES_DISABLE_BINDING))
        return parser_reject(parser, value, "enforce-binding or disable-binding, not both");
    if (*flags & GRES_ENFORCE_LINKS)
        spec_of(parser)->gpu_links = "require";
    *flags &= ~(uint32_t)GRES_ENFORCE_LINKS;
    return true;
}

/* As in Slurm, NONE outweighs the rest of a list, and a word that is unknown is passed over if another is known. */
bool read_mail_type(struct parser *parser, const char *value)
{
    uint32_t *types = &spec_of(parser)->mail_type;
    if (list_has_ignoring_case(value, "NONE")) {
        *types = 0;
        return true;
    }
    if (read_flags(parser, &mail_type_words, value, types))
        return true;
    if (*types)
        options_of(parser)->warning = arena_printf(&parser->arena, "--mail-type: %s", parser->err.hint);
    return *types != 0;
}

bool read_open_mode(struct parser *parser, const char *value)
{
    bool append = text_abbreviates(value, "append", 1);
    spec_of(parser)->append = append ? CHOICE__YES : CHOICE__NO;
    if (append || text_abbreviates(value, "truncate", 1))
        return true;
    return parser_reject(parser, value, "append or truncate");
}

/* Keeping out other users keeps the promise of =mcs too. A controller that knows only `exclusive` keeps out everyone.
 */
bool read_exclusive(struct parser *parser, const char *value)
{
    spec_of(parser)->exclusive = true;
    spec_of(parser)->exclusive_to_owner = list_has_ignoring_case("user,mcs", value);
    options_of(parser)->is_only_job_exclusive = list_has_ignoring_case("user,mcs,topo,allocation", value);
    if (!*value || list_has_ignoring_case("user,mcs,allocation,exclusive,1,yes", value))
        return true;
    return parser_reject(parser, value, "--exclusive, with no value or with user or mcs");
}

bool read_core_spec(struct parser *parser, const char *value)
{
    spec_of(parser)->specialized_case = JOB_SPEC__SPECIALIZED_CORE_SPEC;
    return parser_read_number(parser, value, 0, INT32_MAX, &spec_of(parser)->core_spec);
}

bool read_thread_spec(struct parser *parser, const char *value)
{
    JobSpec *spec = spec_of(parser);
    spec->specialized_case = JOB_SPEC__SPECIALIZED_THREAD_SPEC;
    return parser_read_number(parser, value, 1, INT32_MAX, &spec->thread_spec);
}

bool read_nice(struct parser *parser, const char *value)
{
    enum { DEFAULT_NICE = 100, MAX_NICE = 2147483645 };
    uint32_t size = DEFAULT_NICE;
    if (*value && (!parse_u32(value + (*value == '-' || *value == '+'), &size) || size > MAX_NICE))
        return parser_reject(parser, value, "a whole number");
    spec_of(parser)->nice = *value == '-' ? -(int32_t)size : (int32_t)size;
    return true;
}

bool read_priority(struct parser *parser, const char *value)
{
    spec_of(parser)->priority = UINT32_MAX;
    if (strcaseeq(value, "TOP") || parse_u32(value, &spec_of(parser)->priority))
        return true;
    return parser_reject(parser, value, "a whole number or TOP");
}

bool read_propagate(struct parser *parser, const char *value)
{
    uint32_t mask;
    struct error err;
    options_of(parser)->propagate = text_or(value, "ALL");
    if (!limits_parse(options_of(parser)->propagate, &mask, &err))
        return parser_reject(parser, value, "ALL, NONE or a list such as CORE,MEMLOCK,STACK");
    return true;
}

bool read_immediate(struct parser *parser, const char *value)
{
    uint32_t *seconds = &options_of(parser)->immediate_s;
    if (!parse_u32(text_or(value, "1"), seconds))
        return parser_reject(parser, value, "a number of seconds");
    *seconds = MAX(*seconds, 1);
    return true;
}

bool read_kill_command(struct parser *parser, const char *value)
{
    if (!parse_signal(text_or(value, "TERM"), field_of(parser)))
        return parser_reject(parser, value, "a signal's name or number");
    return true;
}

bool read_x11(struct parser *parser, const char *value)
{
    const struct keywords words = KEYWORDS({"all", X11_NODES__ALL_NODES}, {"first", X11_NODES__FIRST_NODE},
                                           {"batch", X11_NODES__FIRST_NODE}, {"last", X11_NODES__LAST_NODE});
    const struct keyword *word = keyword_find(&words, text_or(value, "all"));
    if (!word)
        return parser_reject(parser, value, "all, first or last");
    spec_of(parser)->x11 = word->value;
    return true;
}

bool read_mpi(struct parser *parser, const char *value)
{
    if (strcaseeq(value, "openmpi")) /* an old name */
        value = "none";
    options_of(parser)->mpi = value;
    if (list_has_ignoring_case("none,list,pmi,pmi1,pmi2,pmix", value) || text_after(value, "pmix_v"))
        return true;
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Berth does not support --mpi=%s", value);
    error_hint(&parser->err, "leave it out to have both PMIx and PMI-1, or write pmix, pmi2 or none");
    return false;
}

/* Each -v adds one, and a variable gives the count. */
bool read_verbose(struct parser *parser, const char *value)
{
    uint32_t *verbosity = field_of(parser);
    if (!parse_u32(value, verbosity))
        ++*verbosity;
    return true;
}

bool read_ignored_signals(struct parser *parser, const char *value)
{
    const uint64_t allowed = BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGUSR1) | BIT(SIGUSR2);
    SCOPED(words, names);
    text_split(&parser->arena, value, ",", &names);
    VEC_EACH (name, &names) {
        uint32_t number;
        if (!parse_signal(*name, &number))
            return parser_reject(parser, *name, "some of INT, QUIT, TERM, HUP, USR1 and USR2");
        if (number >= 64 || !(allowed & BIT(number)))
            return parser_complain(parser, COMPLAINT_ERROR, 1, "Signal %s cannot be ignored", *name);
        options_of(parser)->ignored_signals |= BIT(number);
    }
    return true;
}

bool read_port_count(struct parser *parser, const char *value)
{
    options_of(parser)->counts_ports = *value;
    if (*value && !parse_u32(value, field_of(parser)))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid --resv-ports specification");
    return true;
}

bool read_bcast(struct parser *parser, const char *value)
{
    options_of(parser)->bcast = text_or(value, "");
    return true;
}

bool read_choice(struct parser *parser, const char *value)
{
    bool yes = true;
    uint32_t number;
    if (parse_u32(value, &number))
        yes = number != 0;
    else if (*value && !parse_yes_no(value, &yes))
        return parser_reject(parser, value, "yes or no");
    *(Choice *)field_of(parser) = yes ? CHOICE__YES : CHOICE__NO;
    return true;
}

bool read_no(struct parser *parser, UNUSED const char *value)
{
    *(Choice *)field_of(parser) = CHOICE__NO;
    return true;
}
