/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that the processes of a fabric share, and that goes with the last of them. */
#ifndef SIM_FABRIC_COMMONS_H
#define SIM_FABRIC_COMMONS_H

#include <stdbool.h>
#include <stddef.h>

/* It starts as zeros. All must ask for the same size. NULL, with errno set, on failure. */
void *commons_attach(size_t size);
void commons_detach(void);

void commons_lock(void);
void commons_unlock(void);

/* Whether the process with this node number is attached. A dead one is not. */
bool commons_has_member(unsigned node);

#endif
