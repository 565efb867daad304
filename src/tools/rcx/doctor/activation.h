/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines whether a job that is started from here would get rcx at all. */
#ifndef TOOLS_RCX_DOCTOR_ACTIVATION_H
#define TOOLS_RCX_DOCTOR_ACTIVATION_H

#include "tools/rcx/doctor/command.h"
#include "tools/rcx/doctor/setting_list.h"

/* `loads_by_itself` is what a child has seen that kept this environment. */
void examine_activation(const struct command *command, const struct setting_list *settings,
                        bool loads_by_itself);

#endif
