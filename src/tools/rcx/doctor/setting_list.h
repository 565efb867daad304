/* SPDX-License-Identifier: BSD-3-Clause */
/* The UCX_ settings in force, and what the tables of UCX and rcx make of them. */
#ifndef TOOLS_RCX_DOCTOR_SETTING_LIST_H
#define TOOLS_RCX_DOCTOR_SETTING_LIST_H

#include <stdbool.h>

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

/* From each ucx.conf and from the environment. */
void settings_collect(struct setting_list *list);

/* Tries each setting on the tables of UCX's modules and of rcx, which must be loaded by now. */
void settings_try(struct setting_list *list);

#endif
