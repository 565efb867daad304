/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins each page of doorbell records once, however many verbs queues share it. */
#ifndef SIM_UVERBS_RECORD_PAGE_H
#define SIM_UVERBS_RECORD_PAGE_H

#include <stdint.h>

struct record_page;

struct record_pages {
    void *tree; /* of tsearch */
};

/* Takes a hold on the page of the record at this address. Returns 0 or an errno. */
int record_page_get(struct record_pages *pages, uint64_t record, struct record_page **held);
/* `page` may be NULL. */
void record_page_put(struct record_page *page);

#endif
