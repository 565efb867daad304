/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins each page of doorbell records once, however many verbs queues share it. */
#include "sim/uverbs/dbrec_page.h"

#include "sim/base/counters.h"
#include "sim/nic/dma.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#define DBREC_SIZE 8

struct dbrec_page {
    uint64_t address; /* first, so that a bare address serves as a key */
    struct dbrec_pages *pages;
    uint64_t pinned;
    unsigned users;
};

static int compare_addresses(const void *a, const void *b)
{
    count(COUNTER_engine_steps);
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

int dbrec_page_get(struct dbrec_pages *pages, uint64_t dbrec, struct dbrec_page **held)
{
    uint64_t address = dbrec & -(uint64_t)getpagesize();
    struct dbrec_page *const *found = tfind(&address, &pages->tree, compare_addresses);
    struct dbrec_page *page = found ? *found : NULL;
    int error;

    if (dbrec % DBREC_SIZE)
        return EINVAL;
    if (!page) {
        page = malloc(sizeof(*page));
        if (!page)
            return ENOMEM;
        *page = (struct dbrec_page){.address = address, .pages = pages};
        error = dma_pin(address, getpagesize(), PIN_RESIDENT, &page->pinned);
        if (error || !tsearch(page, &pages->tree, compare_addresses)) {
            dma_unpin(page->pinned);
            free(page);
            return error ? error : ENOMEM;
        }
    }
    page->users++;
    *held = page;
    return 0;
}

void dbrec_page_put(struct dbrec_page *page)
{
    if (!page || --page->users)
        return;
    dma_unpin(page->pinned);
    tdelete(page, &page->pages->tree, compare_addresses);
    free(page);
}
