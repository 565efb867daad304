/* SPDX-License-Identifier: BSD-3-Clause */
/* The functions that librcx takes from the copy of UCX that it serves, and from that copy's verbs.
 */
#ifndef RCX_ABI_IMPORTS_H
#define RCX_ABI_IMPORTS_H

#include "uct/abi/import.h"

extern const rcx_import_t rcx_ucs_imports[], rcx_uct_imports[], rcx_verbs_imports[];

#endif
