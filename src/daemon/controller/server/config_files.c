#include "daemon/controller/server/config_files.h"

#include "lib/base/files.h"
#include "lib/hwfiles/wiring_file.h"

struct cluster *config_files_load(const struct server_options *options, struct problems *problems,
                                  const Network *network, const struct cluster *earlier)
{
    struct conf_source source = {
        .path = options->conf,
        .emulated = options->emulate,
        .read_wiring = wiring_file_read,
        .network = network,
        .earlier = earlier,
    };
    return conf_load(&source, problems);
}

/* A file that cannot be read is a problem. One in a directory that cannot be entered may only be missed, so the files
 * are counted too. */
void config_files_describe(const struct server_options *options, const Network *network, struct buf *out)
{
    SCOPED(arena, arena);
    SCOPED(problems, problems);
    SCOPED(words, hardware);
    struct cluster *cluster = config_files_load(options, &problems, network, NULL);
    dir_list(&arena, path_join(&arena, path_parent(&arena, options->conf), "hardware"), &hardware);
    problems_format(out, &problems);
    buf_printf(out, "%zu files, and %zu of hardware\n", cluster ? cluster->texts.count : 0, hardware.count);
    cluster_free(cluster);
}
