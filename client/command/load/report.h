/* A load's figures for people, on standard output, and its progress on standard error. */
#pragma once

#include "client/command/load/figures.h"

void report_print_setup(const struct options *options, const char *device_name);

/* For a load of one run. */
void report_print_whole(const struct load_figures *figures);

/* For a sweep. */
void report_print_heading(void);
void report_print_row(const struct load_figures *figures);

/* One line on a terminal, written over each time. */
void report_show_progress(const struct load_plan *plan, struct load_progress progress);
void report_clear_progress(void);

/* The same figures for programs. */
json_t *report_to_json(const struct load_figures *figures, const struct options *options,
                       const char *device_name);
