/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines UCX, and whether rcx loads into it and moves data. */
#ifndef TOOLS_RCX_DOCTOR_SOFTWARE_H
#define TOOLS_RCX_DOCTOR_SOFTWARE_H

#include "tools/rcx/doctor/ports.h"
#include "tools/rcx/support/mailbox.h"

/* Each returns false if it has found an error. A mailbox holds a struct trial. */
bool examine_ucx(void);
bool examine_module(const struct mailbox *mailbox);

/* Whether a program gets rcx from the environment as it is. */
bool loads_by_itself(const struct mailbox *mailbox);

void examine_loopback(const struct mailbox *mailbox, const struct port_list *ports,
                      unsigned long ranks);

#endif
