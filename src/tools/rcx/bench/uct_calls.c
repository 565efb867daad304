/* SPDX-License-Identifier: BSD-3-Clause */
/* The UCT calls that are measured. */
#include "tools/rcx/bench/uct_calls.h"

#include "tools/rcx/support/node.h"

#include <string.h>

static size_t pack(void *destination, void *arg)
{
    const uct_iov_t *iov = arg;
    memcpy(destination, iov->buffer, iov->length);
    return iov->length;
}

static void unpack(void *arg, const void *data, size_t length)
{
    memcpy(arg, data, length);
}

static ucs_status_t am_short(struct message *m)
{
    return uct_ep_am_short(m->ep.uct, BENCH_AM_ID, 0, m->iov.buffer, m->iov.length);
}

static ucs_status_t am_bcopy(struct message *m)
{
    return status_of_bcopy(uct_ep_am_bcopy(m->ep.uct, BENCH_AM_ID, pack, &m->iov, 0));
}

static ucs_status_t am_zcopy(struct message *m)
{
    static const uint64_t header;
    return uct_ep_am_zcopy(m->ep.uct, BENCH_AM_ID, &header, sizeof(header), &m->iov, 1, 0,
                           &m->completion);
}

static ucs_status_t put_short(struct message *m)
{
    return uct_ep_put_short(m->ep.uct, m->iov.buffer, m->iov.length, (uintptr_t)m->target, m->rkey);
}

static ucs_status_t put_bcopy(struct message *m)
{
    return status_of_bcopy(
        uct_ep_put_bcopy(m->ep.uct, pack, &m->iov, (uintptr_t)m->target, m->rkey));
}

static ucs_status_t put_zcopy(struct message *m)
{
    return uct_ep_put_zcopy(m->ep.uct, &m->iov, 1, (uintptr_t)m->target, m->rkey, &m->completion);
}

static ucs_status_t get_bcopy(struct message *m)
{
    return uct_ep_get_bcopy(m->ep.uct, unpack, m->iov.buffer, m->iov.length, (uintptr_t)m->target,
                            m->rkey, &m->completion);
}

static ucs_status_t get_zcopy(struct message *m)
{
    return uct_ep_get_zcopy(m->ep.uct, &m->iov, 1, (uintptr_t)m->target, m->rkey, &m->completion);
}

static ucs_status_t fadd64(struct message *m)
{
    return uct_ep_atomic64_fetch(m->ep.uct, UCT_ATOMIC_OP_ADD, 0, m->iov.buffer,
                                 (uintptr_t)m->target, m->rkey, &m->completion);
}

struct uct_call uct_call_for(enum operation operation)
{
    switch (operation) {
    case OP_AM_BCOPY:
        return (struct uct_call){am_bcopy, CALLS_HANDLER};
    case OP_AM_ZCOPY:
        return (struct uct_call){am_zcopy, CALLS_HANDLER | CALLS_COMPLETION};
    case OP_PUT_SHORT:
        return (struct uct_call){put_short, WRITES_TARGET};
    case OP_PUT_BCOPY:
        return (struct uct_call){put_bcopy, WRITES_TARGET};
    case OP_PUT_SGL:
    case OP_PUT_ZCOPY:
        return (struct uct_call){put_zcopy, WRITES_TARGET | CALLS_COMPLETION};
    case OP_GET_BCOPY:
        return (struct uct_call){get_bcopy, READS_TARGET | CALLS_COMPLETION};
    case OP_GET_SGL:
    case OP_GET_ZCOPY:
        return (struct uct_call){get_zcopy, READS_TARGET | CALLS_COMPLETION};
    case OP_FADD64:
        return (struct uct_call){fadd64, READS_TARGET | CALLS_COMPLETION};
    default:
        return (struct uct_call){am_short, CALLS_HANDLER};
    }
}

static size_t longest_message(enum operation operation, const uct_iface_attr_t *attr)
{
    switch (operation) {
    case OP_AM_BCOPY:
        return attr->cap.am.max_bcopy;
    case OP_AM_ZCOPY:
        return attr->cap.am.max_zcopy - sizeof(uint64_t);
    case OP_PUT_SHORT:
        return attr->cap.put.max_short;
    case OP_PUT_BCOPY:
        return attr->cap.put.max_bcopy;
    case OP_PUT_SGL:
    case OP_PUT_ZCOPY:
        return attr->cap.put.max_zcopy;
    case OP_GET_BCOPY:
        return attr->cap.get.max_bcopy;
    case OP_GET_SGL:
    case OP_GET_ZCOPY:
        return attr->cap.get.max_zcopy;
    default:
        return attr->cap.am.max_short - sizeof(uint64_t);
    }
}

void uct_call_check_limits(const struct row *row, const uct_iface_attr_t *attr)
{
    if (row->operation == OP_FADD64 &&
        !(attr->cap.atomic64.fop_flags & UCS_BIT(UCT_ATOMIC_OP_ADD))) {
        skip("it has no 64-bit fetch-and-add");
    }
    if (row->size > longest_message(row->operation, attr)) {
        skip("its limit is %zu bytes", longest_message(row->operation, attr));
    }
    if ((row->operation == OP_GET_ZCOPY || row->operation == OP_GET_SGL) &&
        row->size < attr->cap.get.min_zcopy) {
        skip("its least size is %zu bytes", attr->cap.get.min_zcopy);
    }
}
