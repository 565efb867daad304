/* SPDX-License-Identifier: BSD-3-Clause */
/* Device resources that the interfaces of one worker share. */
#ifndef RCX_BASE_SHARED_H
#define RCX_BASE_SHARED_H

#include "uct/abi/ucx.h"

#include <infiniband/verbs.h>

typedef enum {
    RCX_SHARED_DEVICE_MEMORY,
    RCX_SHARED_THREAD_DOMAIN,
    RCX_SHARED_DEVX_UAR
} rcx_shared_kind_t;

typedef struct {
    const rcx_uct_worker_t *worker;
    struct ibv_pd *pd;
    rcx_shared_kind_t kind;
    unsigned variant; /* resources of one kind that must not be mixed differ here */
} rcx_shared_key_t;

/* Embedded in the resource. */
typedef struct {
    ucs_list_link_t link;
    rcx_shared_key_t key;
    unsigned users;
} rcx_shared_t;

/* Each of the two makes the caller a user. A worker opens one interface at a time. */
rcx_shared_t *rcx_shared_find(rcx_shared_key_t key);
void rcx_shared_add(rcx_shared_t *shared, rcx_shared_key_t key);

/* True if the caller was the last user, and must destroy the resource. */
bool rcx_shared_leave(rcx_shared_t *shared);

#endif
