/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UCP sets up RC connections over another transport. A TLS list that names rc_mlx5 and no such
 * transport cannot connect, so rcx adds one that carries nothing else.
 */
#ifndef RCX_ABI_AUXILIARY_H
#define RCX_ABI_AUXILIARY_H

#include <stdbool.h>

/* Whether one of UCX's lists has this item, perhaps after a backslash or before a colon. */
bool rcx_list_names(const char *tls, const char *transport);

/* Returns the list with that addition, to be freed, or NULL if it needs none. */
char *rcx_with_auxiliary_transport(const char *tls);

/* Whether it needs that addition, or ends with it. */
bool rcx_has_ud_for_wireup_only(const char *tls);

/* Open MPI uses UCX only over the transports that it knows by name, unless it is told otherwise. */
void rcx_introduce_xrc_to_open_mpi(const char *tls);

#endif
