/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the adapter's events into those of verbs and DEVX. */
#ifndef SIM_UVERBS_EVENTS_H
#define SIM_UVERBS_EVENTS_H

#include "sim/nic/fault.h"

void events_notify_object(struct listener *listener, enum nic_event event);
void events_notify_device(enum device_event event, struct port port);

#endif
