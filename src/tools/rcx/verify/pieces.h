/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers of many sizes, at odd addresses with gaps between, and the check of their bytes. */
#ifndef TOOLS_RCX_VERIFY_PIECES_H
#define TOOLS_RCX_VERIFY_PIECES_H

#include "tools/rcx/verify/side.h"

enum {
    MAX_PIECES = 400,
    MAX_GATHER = 16,
};

struct piece {
    struct side *side;
    size_t offset;
    size_t length;
};

struct pieces {
    unsigned count;
    unsigned arrived;
    size_t partial; /* bytes of the next piece that have come in fragments */
    struct piece items[MAX_PIECES];
};

struct size_range {
    size_t least;
    size_t most;
    bool is_sparse; /* only the sizes around powers of two, not also each small one */
};

struct gather {
    size_t count;
    uct_iov_t iov[MAX_GATHER];
};

typedef ucs_status_t (*transfer_function)(struct piece *piece);

/* Chooses sizes that both sides can carry. Both must call it. */
void pieces_plan(struct pieces *pieces, struct side *side, struct size_range range);

const uint8_t *piece_source(const struct piece *piece);
uint8_t *piece_window(const struct piece *piece);

/* The callbacks of bcopy calls, with a piece as their argument. */
size_t piece_pack(void *destination, void *piece);
void piece_unpack(void *piece, const void *data, size_t length);

/* Describes a piece of a region. Over the sizes, the entries take each number up to `most`. */
struct gather piece_split(const struct piece *piece, const struct region *region, size_t most);

/* Zero-copy transfers of a piece between two regions, with the side's completion. */
ucs_status_t piece_put(const struct piece *piece, const struct region *from,
                       struct remote_region to);
ucs_status_t piece_get(const struct piece *piece, const struct region *to,
                       struct remote_region from);

void pieces_post(struct pieces *pieces, struct side *side, transfer_function transfer);

/* Copies into the window the next piece that was due, or a fragment of it if more is to come. */
void pieces_receive(struct pieces *pieces, const void *data, size_t length, bool is_last);

/* A handler of active messages that does so. */
ucs_status_t pieces_on_message(void *pieces, void *data, size_t length, unsigned flags);

/* These check that the window holds the peer's bytes, and that the gaps around them are clear. */
void piece_check(const struct piece *piece);
void pieces_check(const struct pieces *pieces);

void pieces_await(const struct pieces *pieces, struct side *side);

/* Completes this side's sends, waits for all the peer's pieces, and checks them. */
void pieces_finish(const struct pieces *pieces, struct side *side);

#endif
