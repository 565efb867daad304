/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that need rcx loaded. Each runs in a child, where a crash is only a finding. */
#ifndef TOOLS_RCX_DOCTOR_TRIAL_H
#define TOOLS_RCX_DOCTOR_TRIAL_H

#include "tools/rcx/doctor/setting_list.h"
#include "tools/rcx/support/domain.h"
#include "tools/rcx/support/opening.h"
#include "tools/rcx/support/outcome.h"
#include "tools/rcx/support/transport.h"

#include <limits.h>

/* The kinds of traffic that UCP chooses a transport for. */
enum traffic {
    TRAFFIC_MESSAGES,
    TRAFFIC_RENDEZVOUS,
    TRAFFIC_RMA,
    TRAFFIC_ATOMICS,
    TRAFFIC_KINDS,
};

struct trial {
    struct device_name port;  /* for a loopback transfer; empty to load the module only */
    enum transport transport; /* of that transfer */
    unsigned long ranks;      /* if not 0, UCP is asked for its choice instead */
    bool keeps_environment;   /* and so may not get rcx */
    struct setting_list settings;

    struct outcome outcome;
    char module[PATH_MAX];
    char choices[TRAFFIC_KINDS][UCT_TL_NAME_MAX];
    struct opening opening;
    bool registers_gpu_memory;
    bool has_gpu_module;
};

/* In the child. */
void trial_run(struct trial *trial);

#endif
