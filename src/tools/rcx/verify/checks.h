/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that a scenario makes. Each fails the process, or returns whether it could be made. */
#ifndef TOOLS_RCX_VERIFY_CHECKS_H
#define TOOLS_RCX_VERIFY_CHECKS_H

#include "tools/rcx/verify/side.h"

/* messages.c */
bool check_am_short(struct side *side);
bool check_am_short_iov(struct side *side);
bool check_am_bcopy(struct side *side);
bool check_am_zcopy(struct side *side);
bool check_stream(struct side *side);
bool check_wakeup(struct side *side);
bool check_keepalive(struct side *side);

/* memory.c */
bool check_put_short(struct side *side);
bool check_put_bcopy(struct side *side);
bool check_put_zcopy(struct side *side);
bool check_get_bcopy(struct side *side);
bool check_get_zcopy(struct side *side);
bool check_fence(struct side *side);

/* atomics.c */
bool check_atomics32(struct side *side);
bool check_atomics64(struct side *side);

/* tags.c */
uct_iface_params_t tag_callbacks(void);
bool check_tags_expected(struct side *side);
bool check_tags_unexpected(struct side *side);
bool check_tags_rendezvous(struct side *side);

/* extensions.c */
bool check_batch(struct side *side);
bool check_put_notify(struct side *side);

/* speed.c */
bool check_speed(struct side *side);

#endif
