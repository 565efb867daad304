/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets strict mode see each of a driver's stores to a UAR or to device memory. */
#ifndef SIM_UVERBS_TRAP_H
#define SIM_UVERBS_TRAP_H

/* Called under the lock when the device's mappings may have changed. */
void trap_refresh(void);

#endif
