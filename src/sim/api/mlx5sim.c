/* SPDX-License-Identifier: BSD-3-Clause */
/* The controls that the library exports. */
#include "sim/api/mlx5sim.h"

#include "sim/base/counters.h"
#include "sim/base/util.h"
#include "sim/nic/engine.h"
#include "sim/nic/fault.h"
#include "sim/os/lifetime.h"
#include "sim/uverbs/context.h"

#include <stdio.h>
#include <string.h>

SIM_EXPORT void mlx5sim_pause(void)
{
    engine_pause();
}

SIM_EXPORT void mlx5sim_resume(void)
{
    engine_resume();
}

SIM_EXPORT bool mlx5sim_settle(unsigned timeout_ms)
{
    return engine_settle(timeout_ms);
}

SIM_EXPORT bool mlx5sim_counter(const char *name, uint64_t *value)
{
    for (enum counter counter = 0; counter < NUM_COUNTERS; counter++) {
        if (strcmp(name, counter_names[counter]) == 0) {
            engine_lock();
            *value = counter_read(counter);
            engine_unlock();
            return true;
        }
    }
    return false;
}

SIM_EXPORT bool mlx5sim_inject(const char *option)
{
    struct option_error error;
    bool applied;

    simulator_init();
    engine_lock();
    applied = fault_inject(option, !LIST_EMPTY(&contexts), &error);
    engine_unlock();
    if (!applied)
        fprintf(stderr, "mlx5sim: %s\n", error.text);
    return applied;
}

static bool read_attribute(const struct qp *qp, const char *name, uint64_t *value)
{
    const struct qp_attrs *attrs = &qp->attrs;
    const struct {
        const char *name;
        uint64_t value;
    } attributes[] = {
        {"state", qp->state},
        {"devx", OWNER_OF(qp->listener, struct object, listener)->is_devx},
        {"dci", qp->ops->type == QP_DCI},
        {"dct", qp->ops->type == QP_DCT},
        {"dc_key", attrs->dc_key},
        {"offloads_rendezvous", qp->offloads_rendezvous},
        {"port", attrs->port.number},
        {"dest_qp", attrs->dest_qpn},
        {"dlid", attrs->path.dlid},
        {"is_global", attrs->path.is_global},
        {"gid_index", attrs->path.sgid_index},
        {"sl", attrs->path.sl},
        {"traffic_class", attrs->path.traffic_class},
        {"hop_limit", attrs->path.hop_limit},
        {"flow_label", attrs->path.flow_label},
        {"udp_sport", attrs->path.udp_source_port},
        {"path_mtu", attrs->mtu},
        {"pkey_index", attrs->pkey_index},
        {"timeout", attrs->timeout},
        {"retry_count", attrs->retry_count},
        {"rnr_retry", attrs->rnr_retry},
        {"min_rnr_timer", attrs->min_rnr_timer},
        {"max_rd_atomic", attrs->max_reads_out},
        {"max_dest_rd_atomic", attrs->max_reads_in},
        {"exp_backoff", attrs->log_backoff},
        {"log_ack_req_freq", attrs->log_ack_frequency},
        {"counter_set", attrs->counter_set},
        {"ordering", attrs->ordering},
        {"ordering_forced", attrs->forces_ordering},
        {"ece", attrs->ece},
        {"bond_link", attrs->bond_link},
        {"send_blocks", qp->sq.bbs ? 1U << qp->sq.log_size : 0},
        {"send_cqe_size", qp->send_cq->ring.entry_size},
        {"receive_cqe_size", qp->receive_cq->ring.entry_size},
        {"inline_response", qp->inline_response},
        {"inline_receive", qp->inline_receive},
        {"srq_cyclic", qp->rq->order == RQ_CYCLIC},
        {"srq_strides", qp->rq->num_strides},
        {"srq_tag_matching", qp->rq->tags != NULL},
    };

    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (strcmp(name, attributes[i].name) == 0) {
            *value = attributes[i].value;
            return true;
        }
    }
    return false;
}

SIM_EXPORT bool mlx5sim_qp_attribute(uint32_t qp_number, const char *name, uint64_t *value)
{
    const struct qp *qp;
    bool found;

    engine_lock();
    qp = qp_find(qp_number);
    found = qp && !qp->dct && read_attribute(qp, name, value);
    engine_unlock();
    return found;
}
