/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the UCX_ settings in force, from the environment and from each ucx.conf. */
#ifndef TOOLS_RCX_DOCTOR_SETTINGS_H
#define TOOLS_RCX_DOCTOR_SETTINGS_H

#include "tools/rcx/doctor/adapters.h"

enum {
    MAX_SETTINGS = 256,
};

struct setting {
    char name[80];
    char value[256];
    char source[256];
    bool is_unknown;
};

struct setting_list {
    unsigned count;
    struct setting items[MAX_SETTINGS];
};

void settings_collect(struct setting_list *list);

/* Marks the names that no part of UCX reads. UCX's modules and rcx must be loaded by now. */
void settings_mark_unknown(struct setting_list *list);

void examine_settings(const struct setting_list *list, const struct port_list *usable);

#endif
