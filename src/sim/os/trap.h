/* SPDX-License-Identifier: BSD-3-Clause */
/* The signals by which strict mode sees a driver's stores to the adapter and its reading of CQEs.
 */
#ifndef SIM_OS_TRAP_H
#define SIM_OS_TRAP_H

/* Called under the lock when the device's mappings or the program's handlers may have changed. */
void trap_refresh(void);

#endif
