/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains and targets. They belong to a host, so they lie where every process reaches them. */
#ifndef SIM_NIC_XRC_REGISTRY_H
#define SIM_NIC_XRC_REGISTRY_H

#include "sim/nic/qp.h"

#include <sys/stat.h>

#define MAX_XRC_TARGETS 8192

/* What lasts of a target between two packets, whichever processes serve them. */
struct xrc_target {
    uint32_t domain;
    uint32_t life; /* changes whenever it starts again */
    enum ibv_qp_state state;
    struct qp_attrs attrs;
    uint32_t expected_psn;
    bool sent_nak;
};

/* The rest need this. Returns 0 or an errno; so do the calls that open and create. */
int xrc_registry_attach(void);
void xrc_registry_detach(void);

/* `file` is NULL for a private domain. Each open or create needs its close. */
int xrc_domain_open(unsigned device, const struct stat *file, int flags, uint32_t *domain);
void xrc_domain_close(uint32_t domain);
int xrc_target_create(unsigned device, uint32_t domain, uint32_t *number);
int xrc_target_open(uint32_t domain, uint32_t number);
void xrc_target_close(uint32_t number);

/* Takes the lock, unless it gives NULL because no live process has a handle on that target. */
struct xrc_target *xrc_target_lock(uint32_t number);
void xrc_target_unlock(void);

/* The process that answers a request for this SRQ, or SHARED_NODE if none would. */
unsigned xrc_node_serving(uint32_t number, uint32_t srq);

#endif
