/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode keeps a send CQE back until the driver looks for it, and so learns when that is. */
/*
 * The consumer index will not do, for drivers release buffers before they update it, if they ever
 * do. Instead the ring is protected while a CQE waits. A thread that slips in while it is open
 * finds the slot empty, as it might have on silicon.
 */
#include "sim/strict/withhold.h"

#include "sim/nic/uar.h"
#include "sim/strict/finding.h"
#include "sim/strict/loan.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct withheld_cqe {
    STAILQ_ENTRY(withheld_cqe) next;
    uint32_t index;
    struct completion completion;
};

static size_t ring_bytes(const struct cq *cq)
{
    return (size_t)cq->ring.entry_size << cq->ring.log_size;
}

/* False for a ring that shares a page with other data, or lies in part of a huge one. */
static bool protect(const struct cq *cq, int rights)
{
    return ((uintptr_t)cq->ring.entries | ring_bytes(cq)) % getpagesize() == 0 &&
           syscall(SYS_mprotect, cq->ring.entries, ring_bytes(cq), rights) == 0;
}

static void reveal(const struct cq *cq, uint32_t index, const struct completion *completion)
{
    if (completion->lender)
        loans_return(completion->lender, completion->loans_end);
    cq_write_entry(cq, index, completion);
}

/* Opens the ring, and writes the CQEs up to `last` and those behind it that end no loan. */
static void reveal_through(struct cq *cq, const struct withheld_cqe *last)
{
    struct withheld_cqe *cqe;

    protect(cq, PROT_READ | PROT_WRITE);
    while ((cqe = STAILQ_FIRST(&cq->withheld)) && (last || !cqe->completion.lender)) {
        last = cqe == last ? NULL : last;
        STAILQ_REMOVE_HEAD(&cq->withheld, next);
        reveal(cq, cqe->index, &cqe->completion);
        free(cqe);
    }
}

void withhold_flush(struct cq *cq)
{
    const struct withheld_cqe *last = NULL;
    const struct withheld_cqe *cqe;

    STAILQ_FOREACH(cqe, &cq->withheld, next)
        last = cqe;
    if (last)
        reveal_through(cq, last);
}

static bool withhold(struct cq *cq, uint32_t index, const struct completion *completion)
{
    struct withheld_cqe *cqe = malloc(sizeof(*cqe));

    if (!cqe || (STAILQ_EMPTY(&cq->withheld) && !protect(cq, PROT_NONE))) {
        free(cqe);
        return false;
    }
    *cqe = (struct withheld_cqe){.index = index, .completion = *completion};
    STAILQ_INSERT_TAIL(&cq->withheld, cqe, next);
    return true;
}

void withhold_or_write(struct cq *cq, uint32_t index, const struct completion *completion)
{
    const struct withheld_cqe *first = STAILQ_FIRST(&cq->withheld);

    /* The adapter itself does not check a CQ that ignores overruns, but the CQE is lost anyway. */
    if (first && (index - first->index) >> cq->ring.log_size)
        strict_violation("CQ overrun: all %u entries are unread", 1U << cq->ring.log_size);
    else if ((first || completion->lender) && withhold(cq, index, completion))
        return;
    withhold_flush(cq);
    reveal(cq, index, completion);
}

static struct cq *find_cq(uintptr_t address)
{
    const struct uar *uar;
    struct cq *cq;

    LIST_FOREACH(uar, &nic.uars, in_nic)
        LIST_FOREACH(cq, &uar->cqs, in_uar)
            if (address - (uintptr_t)cq->ring.entries < ring_bytes(cq))
                return cq;
    return NULL;
}

enum withhold_fault withhold_take_fault(uintptr_t address)
{
    struct cq *cq = find_cq(address);
    const struct withheld_cqe *cqe;
    uint32_t slot;

    if (!cq)
        return FAULT_ELSEWHERE;
    slot = (address - (uintptr_t)cq->ring.entries) / cq->ring.entry_size;
    STAILQ_FOREACH(cqe, &cq->withheld, next)
        if (cqe->index % (1U << cq->ring.log_size) == slot)
            break;
    reveal_through(cq, cqe);
    return STAILQ_EMPTY(&cq->withheld) ? FAULT_RESOLVED : FAULT_NEEDS_COVER;
}

static void protect_all(int rights)
{
    const struct uar *uar;
    const struct cq *cq;

    LIST_FOREACH(uar, &nic.uars, in_nic)
        LIST_FOREACH(cq, &uar->cqs, in_uar)
            if (!STAILQ_EMPTY(&cq->withheld))
                protect(cq, rights);
}

void withhold_cover_all(void)
{
    protect_all(PROT_NONE);
}

void withhold_forget_all(void)
{
    protect_all(PROT_READ | PROT_WRITE);
}
