/* Readers for the job options whose values have a grammar of their own. */
#pragma once

#include "lib/options/job_options.h"

bool read_nodes(struct parser *parser, const char *value);
bool read_gpu_count(struct parser *parser, const char *value);
bool read_array(struct parser *parser, const char *value);
bool read_minutes(struct parser *parser, const char *value);
bool read_date(struct parser *parser, const char *value);
bool read_memory(struct parser *parser, const char *value);
bool read_size(struct parser *parser, const char *value);
bool read_gpu_size(struct parser *parser, const char *value);
bool read_signal(struct parser *parser, const char *value);
bool read_distribution(struct parser *parser, const char *value);
bool read_hint(struct parser *parser, const char *value);
bool read_node_info(struct parser *parser, const char *value);
bool read_tres_per_task(struct parser *parser, const char *value);
bool read_gpu_bind(struct parser *parser, const char *value);
bool read_gpu_freq(struct parser *parser, const char *value);
bool read_network(struct parser *parser, const char *value);
bool read_switches(struct parser *parser, const char *value);
bool read_switch_wait(struct parser *parser, const char *value);
bool read_gpu_share(struct parser *parser, const char *value);
bool read_gpu_links(struct parser *parser, const char *value);
bool read_accel_bind(struct parser *parser, const char *value);
bool read_tres_bind(struct parser *parser, const char *value);
bool read_cpu_bind(struct parser *parser, const char *value);
bool read_gres_flags(struct parser *parser, const char *value);
bool read_mail_type(struct parser *parser, const char *value);
bool read_open_mode(struct parser *parser, const char *value);
bool read_exclusive(struct parser *parser, const char *value);
bool read_core_spec(struct parser *parser, const char *value);
bool read_thread_spec(struct parser *parser, const char *value);
bool read_nice(struct parser *parser, const char *value);
bool read_priority(struct parser *parser, const char *value);
bool read_propagate(struct parser *parser, const char *value);
bool read_immediate(struct parser *parser, const char *value);
bool read_kill_command(struct parser *parser, const char *value);
bool read_verbose(struct parser *parser, const char *value);
bool read_ignored_signals(struct parser *parser, const char *value);
bool read_port_count(struct parser *parser, const char *value);
bool read_bcast(struct parser *parser, const char *value);
bool read_x11(struct parser *parser, const char *value);
bool read_mpi(struct parser *parser, const char *value);
/* A Choice: yes if there is no value. */
bool read_choice(struct parser *parser, const char *value);
bool read_no(struct parser *parser, const char *value);
