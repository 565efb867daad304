/* SPDX-License-Identifier: BSD-3-Clause */
/* What a context holds: objects, whether verbs or DEVX made them. */
#ifndef SIM_UVERBS_OBJECT_H
#define SIM_UVERBS_OBJECT_H

#include "sim/devx/call.h"
#include "sim/nic/qp.h"
#include "sim/nic/uar.h"
#include "sim/uverbs/dbrec_page.h"
#include "sim/uverbs/subscription.h"

enum object_type {
    OBJECT_PD,
    OBJECT_AH,
    OBJECT_UMEM,
    OBJECT_DM,
    OBJECT_MKEY,
    OBJECT_UAR,
    OBJECT_CQ,
    OBJECT_SRQ,
    OBJECT_QP,
    OBJECT_DCT,
    OBJECT_XRC_DOMAIN,
    OBJECT_XRC_TARGET, /* a handle on one */
};

/* What the kernel remembers of a verbs QP, beside the adapter's context. */
struct verbs_qp {
    uint8_t state; /* as last set or queried; the adapter may since have left it */
    uint8_t access;
    uint8_t responder_depth;
    bool signals_all;
};

struct xrc_domain {
    uint32_t number;
    int fd; /* keeps the inode from being reused; -1 if the domain is private */
};

struct object {
    struct listener listener;
    struct context *context;
    enum object_type type;
    uint32_t handle; /* also the adapter's number for it, unless it is a QP or a key */
    union {
        void *body;
        struct span *span;
        struct mkey *mkey;
        struct uar *uar;
        struct cq *cq;
        struct rq *rq;
        struct qp *qp;
        struct xrc_domain *xrc_domain;
    };
    void (*stop)(struct object *object); /* set once there is something to undo */
    uint64_t pinned;
    struct dbrec_page *dbrec_page;
    union {
        uint64_t page; /* a UAR's, in the context's file */
        struct verbs_qp verbs_qp;
    };

    unsigned users;
    unsigned num_used;
    struct object *used[7];

    bool is_devx;
    uint64_t user_handle;
    struct channel *completion_channel;
    uint32_t completion_events;
    uint32_t async_events;
    struct event_source queued_events;
    struct subscription_list subscriptions;
    LIST_ENTRY(object) in_context;
    LIST_ENTRY(object) in_kind; /* among UARs, or allocations of device memory */
};

/*
 * Returns an object with a zeroed body, or NULL. If the command that made it then fails, it is
 * destroyed, so a handler has nothing to undo.
 */
struct object *object_new(struct context *context, enum object_type type, size_t body_size);

/* A DC target is a QP to verbs and to the adapter, and not to the firmware's commands. */
static inline bool object_is_qp(const struct object *object)
{
    return object->type == OBJECT_QP || object->type == OBJECT_DCT ||
           object->type == OBJECT_XRC_TARGET;
}

/* NULL unless the context has an object of this type with this handle. */
struct object *object_find(struct context *context, enum object_type type, uint64_t handle);
struct object *object_find_any(struct context *context, uint64_t handle);

/* What the kernel answers for a handle that object_find refused. */
int object_lookup_error(struct context *context, uint64_t handle);

/* Finds an object, and keeps it from being destroyed before `user` is. */
struct object *object_use(struct object *user, enum object_type type, uint64_t handle);

/* The events that the program has read; the rest are withdrawn. */
struct event_counts {
    uint32_t completion;
    uint32_t async;
};

/* Returns 0 or EBUSY. `counts` may be NULL. */
int object_destroy(struct object *object, struct event_counts *counts);

void objects_forget_all(void);

#endif
