/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets an idle adapter sleep until a driver next touches a UAR. */
#ifndef SIM_OS_TRIPWIRE_H
#define SIM_OS_TRIPWIRE_H

#include <stdbool.h>

/*
 * False if the kernel cannot do it. Otherwise the descriptor, unless it is -1, becomes readable at
 * the next store, and that store waits until the tripwire is removed.
 */
bool tripwire_set(int *fd);
void tripwire_remove(void);

/* In the child of a fork. */
void tripwire_forget(void);

#endif
