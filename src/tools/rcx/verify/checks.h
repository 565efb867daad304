/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that a scenario makes. Each fails the process, or returns whether it could be made. */
#ifndef TOOLS_RCX_VERIFY_CHECKS_H
#define TOOLS_RCX_VERIFY_CHECKS_H

#include "tools/rcx/verify/side.h"

struct check {
    const char *name;
    enum check_kind kind;
    bool (*make)(struct side *side);
};

/* In the order in which they are made. */
extern const struct check checks[];
extern const size_t check_count;

/* A bit for each check that a scenario has. */
uint64_t checks_of(const struct scenario *scenario);

/* messages.c */
bool check_am_short(struct side *side);
bool check_am_short_iov(struct side *side);
bool check_am_bcopy(struct side *side);
bool check_am_zcopy(struct side *side);
bool check_keepalive(struct side *side);

/* memory.c */
bool check_put_short(struct side *side);
bool check_put_bcopy(struct side *side);
bool check_put_zcopy(struct side *side);
bool check_get_bcopy(struct side *side);
bool check_get_zcopy(struct side *side);

/* ordering.c */
bool check_fence_message(struct side *side);
bool check_fence_put(struct side *side);
bool check_fence_overwrite(struct side *side);
bool check_flush(struct side *side);

/* atomics.c */
bool check_atomics32(struct side *side);
bool check_atomics64(struct side *side);

/* tags.c */
bool check_eager_expected(struct side *side);
bool check_eager_unexpected(struct side *side);
bool check_rendezvous_expected(struct side *side);
bool check_rendezvous_unexpected(struct side *side);
bool check_request_expected(struct side *side);
bool check_request_unexpected(struct side *side);
bool check_receive_cancel(struct side *side);

/* extensions.c */
bool check_batch(struct side *side);
bool check_put_notify(struct side *side);

/* lending.c */
bool check_window(struct side *side);

/* gpu_memory.c */
bool check_gpu_memory(struct side *side);

/* stream.c */
bool check_stream(struct side *side);
bool check_pending(struct side *side);

/* speed.c */
bool check_speed(struct side *side);

/* events.c */
bool check_wakeup_receive(struct side *side);
bool check_wakeup_send(struct side *side);

#endif
