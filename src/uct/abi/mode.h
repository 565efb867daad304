/* SPDX-License-Identifier: BSD-3-Clause */
/* RCX_MODE: what happens where rcx cannot run. */
#ifndef RCX_ABI_MODE_H
#define RCX_ABI_MODE_H

typedef enum {
    RCX_MODE_ON, /* stock stays, and a line says why */
    RCX_MODE_OFF,
    RCX_MODE_REQUIRE,
    RCX_MODE_UNKNOWN /* counts as on */
} rcx_mode_t;

rcx_mode_t rcx_mode(void);

#endif
