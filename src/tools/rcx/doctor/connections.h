/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines what a port offers its connections, and what rcx takes of that. */
#ifndef TOOLS_RCX_DOCTOR_CONNECTIONS_H
#define TOOLS_RCX_DOCTOR_CONNECTIONS_H

#include "tools/rcx/doctor/trial.h"

/* Ordering levels, ECE, paging, and the bond or the service levels. */
void examine_traits(const struct device_name *port);

/* After a loopback transfer that passed. */
void examine_opening(const struct trial *trial);

#endif
