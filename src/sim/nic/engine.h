/* SPDX-License-Identifier: BSD-3-Clause */
/* The device thread, and the lock that everything else takes to talk to it. */
#ifndef SIM_NIC_ENGINE_H
#define SIM_NIC_ENGINE_H

#include <stdbool.h>

struct qp;

/* What the thread needs from the kernel's side. It calls them with the lock held. */
struct kernel_services {
    bool (*deliver_events)(void); /* false while some still wait */
    bool (*set_tripwire)(int *fd);
    void (*remove_tripwire)(void);
    const struct strict_hooks *strict; /* NULL outside strict mode */
};

/* Runs the thread from the first hold until the last release. The lock must not be held. */
int engine_hold(const struct kernel_services *kernel);
void engine_release(void);

void engine_lock(void);
void engine_unlock(void);

/*
 * With the lock held, does what was rung for before now. Silicon would have, long before the
 * command that follows a post. `concerned` is the QP of that command, or NULL.
 */
void engine_catch_up(struct qp *concerned);

void engine_pause(void);
void engine_resume(void);
bool engine_settle(unsigned timeout_ms);

/* Sends what is left, as the process ends. */
void engine_exit(void);
/* In the child of a fork, which gets none of the parent's adapter. The lock was held. */
void engine_forget(void);

#endif
