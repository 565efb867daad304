/* SPDX-License-Identifier: BSD-3-Clause */
/* Which transport UCP chooses for the messages of a job of some size. */
#ifndef TOOLS_RCX_DOCTOR_CHOICE_H
#define TOOLS_RCX_DOCTOR_CHOICE_H

#include "tools/rcx/doctor/trial.h"

/* In the child. Takes the trial's port and ranks, and sets its choice. */
void choice_ask_ucp(struct trial *trial);

#endif
