/* SPDX-License-Identifier: BSD-3-Clause */
/* The state that the parts of the adapter share, and its events. */
#ifndef SIM_NIC_NIC_H
#define SIM_NIC_NIC_H

#include "sim/base/table.h"
#include "sim/base/timer.h"
#include "sim/fabric/packet.h"

#include <sys/queue.h>

#define WQEBB_SIZE   64 /* a send ring's unit */
#define SEGMENT_SIZE 16
#define MAX_SEGMENTS 63

#define LOG_MAX_SEND_BBS 15
#define LOG_MAX_RECEIVES 15
#define LOG_MAX_CQES     22
#define LOG_MAX_MESSAGE  30
#define LOG_MAX_READS    4
#define LOG_MAX_TAGS     7
#define MAX_RECEIVE_WQE  512

/* The values are those of the firmware's event types. */
enum nic_event {
    EVENT_COMPLETION = 0x00,
    EVENT_ESTABLISHED = 0x02,
    EVENT_CQ_ERROR = 0x04,
    EVENT_QP_FATAL = 0x05,
    EVENT_PORT_CHANGE = 0x09,
    EVENT_QP_REQUEST_ERROR = 0x10,
    EVENT_QP_ACCESS_ERROR = 0x11,
    EVENT_LAST_WQE = 0x13,
    EVENT_SRQ_LIMIT = 0x14,
    EVENT_DCT_KEY_VIOLATION = 0x1d,
};

/* Whoever created a queue hears of its events through this. */
struct listener {
    void (*notify)(struct listener *listener, enum nic_event event);
};

/* QPs that are served in turn. */
struct qp_line {
    TAILQ_HEAD(, qp) qps;
    unsigned length;
};

/* One lock, the engine's, guards this and every object. */
struct nic {
    const struct strict_hooks *hooks; /* NULL outside strict mode */
    uint64_t now;
    uint64_t round;
    uint64_t next_deadline; /* no timer is due before it */
    uint64_t wqes_started;
    struct table qps;
    struct table mkeys;
    LIST_HEAD(, uar) uars;
    TAILQ_HEAD(, cq) cqs; /* oldest first */
    struct qp_line ready;
    struct qp_line stalled[MAX_NODES + 1]; /* until the link to that node has room */
    unsigned num_stalled;
    struct timers qp_timers;
    struct qp_line flushing; /* in the error state, with a receive ring of their own */
    LIST_HEAD(, cq) written_cqs;
    TAILQ_HEAD(, delayed_completion) delayed;
    LIST_HEAD(, held_write) held_writes; /* newest first */
    TAILQ_HEAD(, detour) detours;        /* oldest first */
    LIST_HEAD(, loans) dci_loans;        /* strict mode's */
    /* Takes the packets for XRC targets, which are in no table. NULL until this process uses XRC.
     */
    bool (*serve_shared)(const struct packet *packet);
    bool cq_broke;
};

extern struct nic nic;

/* A setting that has waited for as many WQEs as it was to, or NULL. */
struct trigger *nic_due_trigger(void);

static inline void nic_wake_by(uint64_t deadline)
{
    if (deadline < nic.next_deadline)
        nic.next_deadline = deadline;
}

#endif
