/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins each page of doorbell records once, however many verbs queues share it. */
#include "sim/uverbs/record_page.h"

#include "sim/nic/dma.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define RECORD_SIZE 8

struct record_page {
    LIST_ENTRY(record_page) next;
    uint64_t address;
    uint64_t pinned;
    unsigned users;
};

int record_page_get(struct record_pages *pages, uint64_t record, struct record_page **held)
{
    uint64_t address = record & -(uint64_t)getpagesize();
    struct record_page *page;
    int error;

    if (record % RECORD_SIZE)
        return EINVAL;
    LIST_FOREACH(page, pages, next)
        if (page->address == address)
            break;
    if (!page) {
        page = calloc(1, sizeof(*page));
        error = page ? dma_pin(address, getpagesize(), PIN_RESIDENT, &page->pinned) : ENOMEM;
        if (error) {
            free(page);
            return error;
        }
        page->address = address;
        LIST_INSERT_HEAD(pages, page, next);
    }
    page->users++;
    *held = page;
    return 0;
}

void record_page_put(struct record_page *page)
{
    if (!page || --page->users)
        return;
    dma_unpin(page->pinned);
    LIST_REMOVE(page, next);
    free(page);
}
