/* SPDX-License-Identifier: BSD-3-Clause */
/* Stock leaves out a port whose UCX_IB_GID_INDEX names no GID, and says nothing. */
#ifndef RCX_CONFIG_LOST_PORTS_H
#define RCX_CONFIG_LOST_PORTS_H

#include "uct/abi/md.h"

/*
 * For a domain that offers no port. It warns only if the job would use the port and is left with no
 * other: nodes often have a port that is not meant for the job, with other GIDs.
 */
void rcx_explain_lost_ports(const rcx_md_t *md);

#endif
