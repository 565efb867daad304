/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells a program of an endpoint's failure, and decides what the user sees of it. A program that
 * handles the failure is left in peace. One that does not shows the diagnosis, and does not hang.
 */
#ifndef RCX_BASE_REPORT_H
#define RCX_BASE_REPORT_H

#include "uct/abi/lost_eps.h"
#include "uct/abi/wireup_watch.h"
#include "uct/ib/base/port.h"

typedef struct {
    ucs_status_t status;
    bool lost_nothing; /* that a program waits for: the peer may just have finished first */
    bool shown;
    char text[1000];
} rcx_diagnosis_t;

typedef struct rcx_reporter rcx_reporter_t;

/* A number that changes whenever the interface completes something. */
typedef uint64_t rcx_activity_t(rcx_reporter_t *);

/* One for each interface. */
struct rcx_reporter {
    rcx_uct_iface_t *iface;
    const rcx_port_t *port;
    rcx_activity_t *activity;
    double grace_seconds;
    bool has_warned;
    ucs_list_link_t link;

    /* The time that a program has to get over an unhandled failure. */
    struct {
        bool running;
        uct_worker_cb_id_t callback;
        rcx_lost_eps_t eps;
        rcx_diagnosis_t diagnosis;
        double idle_since, last_look;
        uint64_t activity;
    } grace;
};

void rcx_reporter_open(rcx_reporter_t *reporter, rcx_uct_iface_t *iface, const rcx_port_t *port,
                       double grace_seconds, rcx_activity_t *activity);
void rcx_reporter_close(rcx_reporter_t *reporter);

/* While this holds, a worker that sleeps must be woken every second. For any thread. */
static inline bool rcx_reporter_needs_progress(const rcx_reporter_t *reporter)
{
    return __atomic_load_n(&reporter->grace.running, __ATOMIC_RELAXED);
}

/* The endpoint's requests complete between these two. */
void rcx_report_begin(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis);
/* Calls the error handler, unless `ep` is NULL. May end the process. */
void rcx_report_end(rcx_reporter_t *reporter, rcx_diagnosis_t *diagnosis, uct_ep_h ep);

rcx_on_wireup_failure_t rcx_report_wireup_failure;

#endif
