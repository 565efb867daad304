/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that answers peers and keeps time, as the kernel does while a program is busy. */
#ifndef SIM_CM_AGENT_H
#define SIM_CM_AGENT_H

#include "sim/cm/id.h"

/* The thread calls them with the engine's lock held. The first may come for no reason. */
struct agent_calls {
    void (*readable)(struct cm_id *id);
    void (*expired)(struct cm_id *id);
};

struct agent;

/* Starts the thread, unless it runs. Returns 0 or an errno. The calls below need it. */
int agent_start(const struct agent_calls *calls);

/* Returns 0 or an errno. */
int agent_watch(struct cm_id *id);
void agent_unwatch(struct cm_id *id);
void agent_set_timer(struct cm_id *id, uint64_t from_now_ns);
void agent_cancel_timer(struct cm_id *id);

/* Asks the thread to end. The result, which may be NULL, is for `agent_join`, without the lock. */
struct agent *agent_dismiss(void);
void agent_join(struct agent *dismissed);
/* In the child of a fork, which has no thread. */
void agent_forget(void);

#endif
