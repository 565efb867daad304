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
    char wanted_syntax[256]; /* if the value is refused */
};

struct setting_list {
    unsigned count;
    struct setting items[MAX_SETTINGS];
};

void settings_collect(struct setting_list *list);

/* Tries each setting on the tables of UCX's modules and of rcx, which must be loaded by now. */
void settings_try(struct setting_list *list);

void examine_settings(const struct setting_list *list, const struct port_list *usable);

#endif
