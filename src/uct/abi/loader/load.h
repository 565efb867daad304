/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads the transport into a process, if its UCX is the one that rcx was built for. */
#ifndef RCX_ABI_LOADER_LOAD_H
#define RCX_ABI_LOADER_LOAD_H

#include <stdbool.h>

/* Acts once; true if rcx is in place. libuct must be initialised and its `ib` module loaded. */
bool rcx_load(void);

#endif
