/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts changes of the options into effect: limits, faults, and those that wait. */
#ifndef SIM_NIC_FAULT_H
#define SIM_NIC_FAULT_H

#include "sim/base/options.h"
#include "sim/fabric/port.h"
#include "sim/nic/nic.h"

/* But for the first and the last, the values are the firmware's subtypes of EVENT_PORT_CHANGE. */
enum device_event {
    DEVICE_FATAL = 0,
    DEVICE_PORT_DOWN = 1,
    DEVICE_PORT_ACTIVE = 4,
    DEVICE_PKEY_CHANGE = 7,
    DEVICE_SPEED_CHANGE = 16,
};

/* Tells the kernel's side of an event that concerns a device, or one of its ports. */
typedef void (*device_notifier)(enum device_event event, struct port port);

void fault_start(device_notifier notifier);

/* Applies a setting, as mlx5sim_inject does. */
bool fault_inject(const char *setting, bool is_running, struct option_error *error);

/* Applies the settings whose WQE has come. False if there was none. */
bool fault_run_due(void);

#endif
