/* SPDX-License-Identifier: BSD-3-Clause */
/* rcx's transports as those of UCX's `ib` component. */
#ifndef RCX_INSTALL_TRANSPORTS_H
#define RCX_INSTALL_TRANSPORTS_H

#include <stdbool.h>

/* False, with nothing changed, if memory runs out. */
bool rcx_transports_install(void);

#endif
