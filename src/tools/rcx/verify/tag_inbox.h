/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receiving end of the tag checks. It takes the pieces of a plan into the window, and fails
 * if one comes by another way than it should, or with a wrong tag, immediate or header.
 */
#ifndef TOOLS_RCX_VERIFY_TAG_INBOX_H
#define TOOLS_RCX_VERIFY_TAG_INBOX_H

#include "tools/rcx/verify/pieces.h"

enum tag_protocol {
    TAG_EAGER_SHORT,
    TAG_EAGER, /* with an immediate */
    TAG_RENDEZVOUS,
    TAG_REQUEST, /* a rendezvous that is left to software: the piece is its header */
};

/* What the adapter's list holds when the messages arrive. */
enum tag_receives {
    RECEIVES_POSTED,
    RECEIVES_NONE,
    RECEIVES_CANCELLED,
};

struct tag_exchange {
    struct pieces pieces;
    enum tag_protocol protocol;
    enum tag_receives receives;
    size_t max_header;
};

/* What the sender gives the piece at a place in the plan. A header is the start of the source. */
uct_tag_t tag_of(unsigned index);
uint64_t immediate_of(const struct tag_exchange *exchange, unsigned index);
unsigned header_length_of(const struct tag_exchange *exchange, unsigned index);

/* The callbacks for unexpected messages, to open the interface with. */
uct_iface_params_t tag_inbox_callbacks(void);

/* Makes ready for the peer's pieces. */
void tag_inbox_open(struct tag_exchange *exchange, struct side *side);

/* Waits for the offer of each unexpected rendezvous, and reads its data as UCP would. */
void tag_inbox_fetch(struct side *side);

#endif
