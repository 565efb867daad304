/* SPDX-License-Identifier: BSD-3-Clause */
/* Explains a failure: first what was observed, then, apart from that, what may have caused it. */
#ifndef RCX_CONN_DIAGNOSIS_H
#define RCX_CONN_DIAGNOSIS_H

#include "uct/ib/conn/conn.h"

typedef struct {
    ucs_status_t status;
    const rcx_cqe_t *cqe;
    const rcx_fault_t *fault; /* in its place, if the interface has broken down or has no QP */
    bool of_send;
    uint64_t position;  /* of the request that failed, the newest that a CQE has named; else 0 */
    bool acknowledged;  /* an earlier request */
    const rcx_sq_t *sq; /* that holds the request, if the sender has left it; else NULL */
    bool invalidated;   /* by the program, beforehand */
} rcx_symptom_t;

rcx_diagnosis_t rcx_diagnose(const rcx_conn_t *conn, const rcx_symptom_t *symptom);

#endif
