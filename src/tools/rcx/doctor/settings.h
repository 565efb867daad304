/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the UCX_ settings for mistakes, and for choices that shut rcx out. */
#ifndef TOOLS_RCX_DOCTOR_SETTINGS_H
#define TOOLS_RCX_DOCTOR_SETTINGS_H

#include "tools/rcx/doctor/ports.h"
#include "tools/rcx/doctor/setting_list.h"

/* For a list of UCX or of Open MPI: "all", some names, or "^" and the names to leave out. */
bool list_allows(const char *list, const char *name);

void examine_settings(const struct setting_list *list, const struct port_list *usable);

#endif
