/* SPDX-License-Identifier: BSD-3-Clause */
/* Explains a failure: first what was observed, then, apart from that, what may have caused it. */
#ifndef RCX_RC_DIAGNOSIS_H
#define RCX_RC_DIAGNOSIS_H

#include "uct/ib/rc/ep.h"

typedef struct {
    ucs_status_t status;
    const rcx_cqe_t *cqe; /* NULL if the whole interface has broken down */
    bool of_send;
    uint64_t position; /* of the request that failed, the newest that a CQE has named; else 0 */
    bool invalidated;  /* by the program, beforehand */
} rcx_rc_symptom_t;

rcx_diagnosis_t rcx_rc_diagnose(const rcx_rc_ep_t *ep, const rcx_rc_symptom_t *symptom);

#endif
