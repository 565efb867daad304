/* SPDX-License-Identifier: BSD-3-Clause */
/* Which slot of the private table each of libuct's calls takes. */
#ifndef RCX_ABI_SLOTS_H
#define RCX_ABI_SLOTS_H

#include "uct/abi/v2.h"

typedef enum {
    RCX_CALL_QUERY,
    RCX_CALL_ESTIMATE,
    RCX_CALL_INVALIDATE,
    RCX_CALL_CONNECT,
    RCX_CALL_IS_REACHABLE,
    RCX_CALL_IS_CONNECTED,
    RCX_CALL_PUT_LIST,
    RCX_CALL_GET_LIST,
    RCX_CALL_REFRESH_VFS,
    RCX_PRIVATE_CALLS
} rcx_private_call_t;

enum {
    RCX_NO_SLOT = -1
};

/* After rcx_v2_find_slots. */
int rcx_slot_of(rcx_private_call_t call);

#endif
