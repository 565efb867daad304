/* SPDX-License-Identifier: BSD-3-Clause */
/* Loads the transport into one copy of UCX. */
#ifndef RCX_ABI_LOADER_LOAD_H
#define RCX_ABI_LOADER_LOAD_H

#include "uct/abi/library.h"

/* Acts once for each copy, whose handle it takes over. RCX_MODE=require may end the process. */
void rcx_load(rcx_library_t *libuct, bool has_loaded_modules);

#endif
