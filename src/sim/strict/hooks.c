/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's hooks into the adapter. */
#include "sim/strict/hooks.h"

#include "sim/strict/finding.h"
#include "sim/strict/loan.h"
#include "sim/strict/mmio.h"
#include "sim/strict/receives.h"
#include "sim/strict/withhold.h"

const struct strict_hooks strict_hooks = {
    .violation = strict_violation,
    .qp_rung = loans_open,
    .wqe_started = loan_start,
    .wqe_finished = loan_finish,
    .wqes_returned = loans_return,
    .peer_spoke = loans_return_payloads,
    .qp_interrupted = loans_cancel,
    .qp_stopped = loans_free,
    .write_cqe = withhold_or_write,
    .flush_cqes = withhold_flush,
    .receive_wanted = receives_check,
    .receive_used = receives_release,
    .rq_reset = receives_forget,
    .uar_stopped = mmio_close_uar,
};
