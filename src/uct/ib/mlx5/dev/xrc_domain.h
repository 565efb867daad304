/* SPDX-License-Identifier: BSD-3-Clause */
/* The XRC domain that one user's processes on a host share. */
#ifndef RCX_DEV_XRC_DOMAIN_H
#define RCX_DEV_XRC_DOMAIN_H

#include "uct/ib/base/path.h"

/* All zero while it is closed. */
typedef struct {
    struct ibv_xrcd *xrcd;
    uint64_t id; /* the same in all who share it */
    int fd;
    uint32_t handle; /* a second one, for commands past libibverbs, which hides its own */
} rcx_xrc_domain_t;

ucs_status_t rcx_xrc_domain_open(rcx_xrc_domain_t *domain, struct ibv_context *context,
                                 rcx_fault_t *fault);
void rcx_xrc_domain_close(rcx_xrc_domain_t *domain);

/*
 * False if an SRQ of the domain has had this number before: what peers still send to that one would
 * arrive here. The caller must then open a domain again, and gets a new one.
 */
bool rcx_xrc_domain_claim(const rcx_xrc_domain_t *domain, uint32_t srq_number);

#endif
