/* SPDX-License-Identifier: BSD-3-Clause */
/* The step from the loader into librcx, by that library's ELF entry point. */
#ifndef RCX_ABI_ENTRY_H
#define RCX_ABI_ENTRY_H

#include "uct/abi/library.h"

/* One copy of UCX, of a version that rcx knows. Each instance of librcx serves one. */
typedef struct {
    rcx_library_t *libuct;
    unsigned minor;
    bool has_loaded_modules;
} rcx_host_t;

typedef enum {
    RCX_ENTERED,
    RCX_FOUND_NO_STOCK,
    RCX_DECLINED /* nothing has been changed */
} rcx_entry_outcome_t;

/* Why not, as what follows "UCX 1.N in FOLDER". */
typedef struct {
    char text[256];
} rcx_objection_t;

typedef rcx_entry_outcome_t rcx_entry_point_t(const rcx_host_t *host, rcx_objection_t *objection);

#endif
