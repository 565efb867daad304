/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts changes of the options into effect: limits, faults, and those that wait. */
#include "sim/nic/fault.h"

#include "sim/base/util.h"
#include "sim/fabric/chance.h"
#include "sim/fabric/link.h"
#include "sim/nic/qp.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static device_notifier notify_device;
static struct options first_options;
static struct rlimit original_memlock;

/* A program that explains a failure reads the limit from the kernel. */
static void publish_memlock(void)
{
    struct rlimit limit = original_memlock;

    if (sim_options.memlock != UNLIMITED)
        limit.rlim_cur = MIN(sim_options.memlock, limit.rlim_max);
    setrlimit(RLIMIT_MEMLOCK, &limit);
}

void fault_start(device_notifier notifier)
{
    notify_device = notifier;
    first_options = sim_options;
    chance_restart();
    getrlimit(RLIMIT_MEMLOCK, &original_memlock);
    if (sim_options.memlock != UNLIMITED)
        publish_memlock();
}

static void break_device(unsigned device)
{
    notify_device(DEVICE_FATAL, (struct port){device, 1});
    for (uint32_t slot = 0; slot < nic.qps.size; slot++) {
        struct qp *qp = table_find(&nic.qps, slot);

        if (qp && qp->attrs.port.device == device && qp->state != IBV_QPS_RESET)
            qp_fail(qp);
    }
}

static void break_cqs(struct cq_selection cqs)
{
    uint64_t position = 0;
    struct cq *cq;

    if (cqs.choice == CQS_SEND || cqs.choice == CQS_RECEIVE) {
        for (uint32_t slot = 0; slot < nic.qps.size; slot++) {
            const struct qp *qp = table_find(&nic.qps, slot);

            if (qp && qp->attrs.port.device == cqs.device &&
                (cqs.choice == CQS_RECEIVE || (qp->ops->type != QP_DCT && !qp->dct)))
                cq_break(cqs.choice == CQS_SEND ? qp->send_cq : qp_receive_cq(qp));
        }
    } else {
        TAILQ_FOREACH(cq, &nic.cqs, in_nic)
            if (cq->device == cqs.device && (cqs.choice == CQS_ALL || ++position == cqs.nth))
                cq_break(cq);
    }
    qp_fail_users_of_broken_cqs();
}

static void announce_changes(const struct options *old, struct port port)
{
    uint64_t links = port_bit(port.device, port.number) |
                     (port_is_bonded(port) ? port_bit(port.device, BOND_LINKS) : 0);
    bool was_up = (old->ports_down & links) != links;

    if (was_up != port_is_up(port))
        notify_device(was_up ? DEVICE_PORT_DOWN : DEVICE_PORT_ACTIVE, port);
    if (port_is_bonded(port) && has_feature(FEATURE_PORT_SPEED) &&
        ((sim_options.ports_down ^ old->ports_down) & links))
        notify_device(DEVICE_SPEED_CHANGE, port);
    if (!port_is_roce(port) && memcmp(sim_options.pkeys, old->pkeys, sizeof(old->pkeys)) != 0)
        notify_device(DEVICE_PKEY_CHANGE, port);
}

static void act_on_changes(const struct options *old)
{
    int signal = sim_options.signal;

    for (unsigned device = 0; device < sim_options.devices; device++) {
        if (!device_is_broken(&sim_options, device)) {
            for (unsigned port = 1; port <= sim_options.ports; port++)
                announce_changes(old, (struct port){device, port});
        } else if (!device_is_broken(old, device)) {
            break_device(device);
        }
    }
    if (sim_options.cq_error.choice)
        break_cqs(sim_options.cq_error);
    sim_options.cq_error = (struct cq_selection){.choice = CQS_NONE};
    if (sim_options.memlock != old->memlock)
        publish_memlock();
    /* A count of WQEs starts when it is given. */
    for (unsigned i = old->num_triggers; i < sim_options.num_triggers; i++)
        sim_options.triggers[i].wqes += nic.wqes_started;

    sim_options.signal = 0;
    if (signal) {
        link_flush();
        kill(getpid(), signal);
    }
}

bool fault_inject(const char *setting, bool is_running, struct option_error *error)
{
    struct options old = sim_options;
    struct options changed = old;
    bool clears = strcmp(setting, "clear") == 0;
    bool resets = strcmp(setting, "reset") == 0;

    if (clears) {
        options_clear_faults(&changed);
    } else if (resets) {
        /* While a device is open, the hardware stays as it is. */
        if (is_running)
            options_copy_faults(&changed, &first_options);
        else
            changed = first_options;
        old.num_triggers = 0;
    } else if (!options_set(&changed, setting, is_running, error) ||
               !options_check(&changed, error)) {
        return false;
    }
    sim_options = changed;
    if (clears || resets || strncmp(setting, "seed=", 5) == 0)
        chance_restart();
    act_on_changes(&old);
    return true;
}

bool fault_run_due(void)
{
    bool any_is_due = nic_due_trigger();
    struct trigger *due;

    while ((due = nic_due_trigger())) {
        const struct trigger trigger = *due;
        struct option_error error;

        sim_options.num_triggers--;
        memmove(due, due + 1,
                (sim_options.triggers + sim_options.num_triggers - due) * sizeof(*due));
        if (!fault_inject(trigger.setting, true, &error))
            fprintf(stderr, "mlx5sim: %s\n", error.text);
    }
    return any_is_due;
}
