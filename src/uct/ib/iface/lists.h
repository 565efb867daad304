/* SPDX-License-Identifier: BSD-3-Clause */
/* Scatter-gather lists, for UCT's second API and for <rcx/rcx.h>. */
#ifndef RCX_IFACE_LISTS_H
#define RCX_IFACE_LISTS_H

#include "uct/ib/iface/iface.h"

ucs_status_t rcx_ep_put_list(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp);
ucs_status_t rcx_ep_get_list(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp);
size_t rcx_iface_longest_list(uct_iface_h iface);

#endif
