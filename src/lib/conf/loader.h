/* What the parts of the config loader share. */
#pragma once

#include "lib/conf/amend.h"
#include "lib/conf/conf.h"
#include "lib/conf/hardware.h"
#include "lib/conf/keys.h"
#include "lib/conf/lines.h"

struct loader {
    struct cluster *cluster;
    struct arena *arena;
    struct problems *problems;
    const struct conf_source *source;
    struct map hardware_files; /* by path */
    size_t names_expanded;
    struct node node_default;
    struct partition partition_default;
};

/* As hostlist_expand(), into the loader's arena, but with a limit on all the lists together. */
bool loader_expand(struct loader *loader, const char *list, struct words *names, struct error *err);

void nodes_begin(struct loader *loader);
void nodes_add(struct loader *loader, const struct line *line);
/* Call after the last NodeName line. */
void nodes_add_joined(struct loader *loader);
/* Sorts the nodes and makes them findable by name. */
void nodes_index(struct loader *loader);
void nodes_mark_down(struct loader *loader, const struct line *line);
/* The indexes of the nodes that a list of hosts, node sets and ALL names. */
void nodes_resolve(struct loader *loader, const struct origin *entry, struct numbers *indexes);
void node_set_add(struct loader *loader, const struct line *line);

void partitions_begin(struct loader *loader);
void partition_add(struct loader *loader, const struct line *line, bool is_last);

/* `entry` may be NULL. */
struct weights weights_read(struct loader *loader, const struct origin *entry);
/* Each word of the value that is not among the `known` is a rule that Berth does not keep. */
void check_private_data(struct loader *loader, const struct origin *origins);
void check_rule_words(struct loader *loader, const struct origin *entry, const char *known);
void preempt_mode_check(struct loader *loader, const struct origin *entry);
/* Work out the settings for priorities, preemption and accounts; and for hooks. */
void policy_settle(struct loader *loader);
void hooks_settle(struct loader *loader);
void network_settle(struct loader *loader);

void slurmdbd_conf_read(struct loader *loader, const struct line_reader *reader);
void plugstack_conf_read(struct loader *loader, const struct line_reader *reader);
void cgroup_conf_read(struct loader *loader, struct line_reader *reader);
void topology_conf_read(struct loader *loader, struct line_reader *reader);

/* Gives each node its GPUs and counted resources, from its Gres= and the lines of gres.conf. */
void gres_assign(struct loader *loader, const struct lines *lines);
/* Gives a node whose GPUs are settled its topology. `hardware` may be NULL. */
void wiring_assign(struct loader *loader, struct node *node, const Hardware *hardware);
