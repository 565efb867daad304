/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the table of versions against the UCX that runs: a vendor's snapshot may differ from it.
 */
#ifndef RCX_ABI_LAYOUT_H
#define RCX_ABI_LAYOUT_H

/* Names the first structure that is not as its version has it, or returns NULL. Changes nothing. */
const char *rcx_find_strange_layout(void);

#endif
