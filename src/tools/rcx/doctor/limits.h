/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the limits that the system sets on this process. */
#ifndef TOOLS_RCX_DOCTOR_LIMITS_H
#define TOOLS_RCX_DOCTOR_LIMITS_H

void examine_limits(void);

#endif
