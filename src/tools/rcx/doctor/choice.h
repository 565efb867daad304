/* SPDX-License-Identifier: BSD-3-Clause */
/* Which transport UCP chooses for each kind of traffic in a job of some size. */
#ifndef TOOLS_RCX_DOCTOR_CHOICE_H
#define TOOLS_RCX_DOCTOR_CHOICE_H

#include "tools/rcx/doctor/trial.h"

/* In the child. Takes the trial's ranks and its port, if it has one, and sets its choices. */
void choice_ask_ucp(struct trial *trial);

#endif
