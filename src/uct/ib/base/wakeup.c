/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins the channel and an eventfd in an epoll set. ucs_event_set would hide why that failed. */
#include "uct/ib/base/wakeup.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool join(int set, int member)
{
    return member >= 0 &&
           epoll_ctl(set, EPOLL_CTL_ADD, member, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

ucs_status_t rcx_wakeup_open(rcx_wakeup_t *wakeup, int channel, rcx_fault_t *fault)
{
    wakeup->fd = epoll_create1(EPOLL_CLOEXEC);
    if (wakeup->fd < 0)
        return rcx_fail_call(fault, "epoll_create1", errno, (rcx_demand_t){0});

    wakeup->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (join(wakeup->fd, wakeup->bell) && join(wakeup->fd, channel)) {
        __atomic_store_n(&wakeup->is_open, true, __ATOMIC_SEQ_CST);
        return UCS_OK;
    }

    int error = errno;
    if (wakeup->bell >= 0)
        close(wakeup->bell);
    close(wakeup->fd);
    return rcx_fail_call(fault, wakeup->bell < 0 ? "eventfd" : "epoll_ctl", error,
                         (rcx_demand_t){0});
}

void rcx_wakeup_close(rcx_wakeup_t *wakeup)
{
    if (!wakeup->is_open)
        return;
    close(wakeup->bell);
    close(wakeup->fd);
    wakeup->is_open = false;
}

void rcx_wakeup_ring(rcx_wakeup_t *wakeup)
{
    if (!__atomic_load_n(&wakeup->is_open, __ATOMIC_SEQ_CST))
        return;
    eventfd_write(wakeup->bell, 1);
    __atomic_store_n(&wakeup->rung, true, __ATOMIC_SEQ_CST);
}

void rcx_wakeup_silence(rcx_wakeup_t *wakeup)
{
    eventfd_t rings;

    if (__atomic_exchange_n(&wakeup->rung, false, __ATOMIC_SEQ_CST))
        eventfd_read(wakeup->bell, &rings);
}
