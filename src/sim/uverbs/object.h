/* SPDX-License-Identifier: BSD-3-Clause */
/* What a context holds: objects, whether verbs or DEVX made them, and their events. */
#ifndef SIM_UVERBS_OBJECT_H
#define SIM_UVERBS_OBJECT_H

#include "sim/nic/qp.h"
#include "sim/nic/uar.h"
#include "sim/uverbs/channel.h"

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
};

/* Registered memory, or a range of device memory. */
struct span {
    uint64_t start;
    uint64_t length;
    bool is_writable;
};

struct subscription {
    LIST_ENTRY(subscription) next;
    struct channel *channel;
    uint64_t cookie;
    uint64_t events; /* a bit for each enum nic_event */
    int event_fd;    /* signalled in place of the channel, or -1 */
};

LIST_HEAD(subscription_list, subscription);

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
    };
    void (*stop)(struct object *object); /* set once there is something to undo */
    uint64_t pinned;
    uint64_t page; /* a UAR's, in the context's file */

    unsigned users;
    unsigned num_used;
    struct object *used[7];

    bool is_devx;
    uint64_t user_handle;
    struct channel *completion_channel;
    uint32_t completion_events;
    uint32_t async_events;
    struct subscription_list subscriptions;
    LIST_ENTRY(object) in_context;
    LIST_ENTRY(object) in_kind; /* among UARs, or allocations of device memory */
};

/*
 * Returns an object with a zeroed body, or NULL. If the command that made it then fails, it is
 * destroyed, so a handler has nothing to undo.
 */
struct object *object_new(struct context *context, enum object_type type, size_t body_size);

/* NULL unless the context has an object of this type with this handle. */
struct object *object_find(struct context *context, enum object_type type, uint64_t handle);
struct object *object_find_any(struct context *context, uint64_t handle);

/* Finds an object, and keeps it from being destroyed before `user` is. */
struct object *object_use(struct object *user, enum object_type type, uint64_t handle);

/* The events that the program has read; the rest are withdrawn. */
struct event_counts {
    uint32_t completion;
    uint32_t async;
};

/* Returns 0 or EBUSY. `counts` may be NULL. */
int object_destroy(struct object *object, struct event_counts *counts);

void subscriptions_notify(const struct subscription_list *list, enum nic_event event,
                          const uint8_t entry[64]);
void subscriptions_free(struct subscription_list *list);

void objects_forget_all(void);

#endif
