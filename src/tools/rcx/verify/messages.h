/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways to send a piece as an active message. */
#ifndef TOOLS_RCX_VERIFY_MESSAGES_H
#define TOOLS_RCX_VERIFY_MESSAGES_H

#include "tools/rcx/verify/pieces.h"

/* The piece has at least the 8 bytes of the header. */
ucs_status_t message_send_short(struct piece *piece);
ucs_status_t message_send_bcopy(struct piece *piece);

/* Takes the side's completion. */
ucs_status_t message_send_zcopy(struct piece *piece);

#endif
