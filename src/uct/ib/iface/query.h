/* SPDX-License-Identifier: BSD-3-Clause */
/* What an interface tells UCP of its limits and costs. */
#ifndef RCX_IFACE_QUERY_H
#define RCX_IFACE_QUERY_H

#include "uct/ib/iface/iface.h"

ucs_status_t rcx_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr);
void rcx_iface_estimate(uct_iface_h tl_iface, rcx_payload_t payload, bool is_get,
                        rcx_estimate_t *estimate);

#endif
