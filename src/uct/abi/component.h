/* SPDX-License-Identifier: BSD-3-Clause */
/* libuct's lists of components, and of the transports of each. */
#ifndef RCX_ABI_COMPONENT_H
#define RCX_ABI_COMPONENT_H

#include "uct/abi/ucx.h"

typedef ucs_status_t (*rcx_md_open_t)(uct_component_h, const char *, const uct_md_config_t *,
                                      uct_md_h *);

/* The part that every version has alike. */
typedef struct {
    char name[UCT_COMPONENT_NAME_MAX];
    void (*list_mds)(void);
    rcx_md_open_t md_open;
} rcx_uct_component_t;

/* NULL if there is none. */
rcx_uct_component_t *rcx_component_find(const char *name);
rcx_uct_transport_t *rcx_component_transport(rcx_uct_component_t *component, const char *name);

ucs_list_link_t *rcx_transport_link(rcx_uct_transport_t *transport);

#endif
