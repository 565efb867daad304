/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins each page of doorbell records once, however many verbs queues share it. */
#ifndef SIM_UVERBS_DBREC_PAGE_H
#define SIM_UVERBS_DBREC_PAGE_H

#include <stdint.h>

struct dbrec_page;

struct dbrec_pages {
    void *tree; /* of tsearch */
};

/* Takes a hold on the page of the record at this address. Returns 0 or an errno. */
int dbrec_page_get(struct dbrec_pages *pages, uint64_t dbrec, struct dbrec_page **held);
/* `page` may be NULL. */
void dbrec_page_put(struct dbrec_page *page);

#endif
