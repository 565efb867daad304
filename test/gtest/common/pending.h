/* SPDX-License-Identifier: BSD-3-Clause */
/* A pending request whose callback is a closure. */
#ifndef RCX_TEST_PENDING_H
#define RCX_TEST_PENDING_H

#include <uct/api/uct.h>

#include <functional>

struct Pending : uct_pending_req_t {
    explicit Pending(std::function<ucs_status_t()> send)
        : uct_pending_req_t{dispatch, {}}, send(std::move(send))
    {
    }

    static ucs_status_t dispatch(uct_pending_req_t *base)
    {
        auto *self = static_cast<Pending *>(base);
        self->calls++;
        const ucs_status_t status = self->send();
        self->done = status == UCS_OK;
        /* The owner may free a request that is done, so the transport must not look at it again. */
        if (self->done)
            std::fill_n(self->priv, sizeof(self->priv), '\x5a');
        return status;
    }

    /* A callback for uct_ep_pending_purge. */
    static void count_purge(uct_pending_req_t *base, void *)
    {
        static_cast<Pending *>(base)->purges++;
    }

    std::function<ucs_status_t()> send;
    unsigned calls = 0;
    unsigned purges = 0;
    bool done = false;
};

#endif
