/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An interface's hold on the adapter, and the queues that it makes there. Two drivers make them,
 * one through verbs and one through DEVX; both hand over the same rings.
 */
#ifndef RCX_DEV_ADAPTER_H
#define RCX_DEV_ADAPTER_H

#include "uct/abi/last_wqe.h"
#include "uct/ib/base/path.h"
#include "uct/ib/mlx5/dev/caps.h"
#include "uct/ib/mlx5/dev/umem.h"
#include "uct/ib/mlx5/dev/xrc_domain.h"
#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/srq.h"
#include "uct/ib/mlx5/ring/txwq.h"

#include <pthread.h>

enum {
    RCX_COUNTER_SET_OF_PORT = UINT8_MAX
};

typedef struct rcx_driver rcx_driver_t;
typedef struct rcx_completion_queue rcx_completion_queue_t;

typedef struct {
    const rcx_driver_t *driver;
    const rcx_port_t *port;
    const rcx_md_t *md;
    const rcx_caps_t *caps;
    rcx_uct_worker_t *worker;
    rcx_mmio_mode_t mmio_mode; /* as set; rcx_adapter_choose_mmio resolves "auto" */
    unsigned completion_vector;
    uint32_t ring_bbs;
    bool connects_by_devx; /* even a QP that verbs have made */
    bool offers_ece;       /* to the firmware, as a QP is made; verbs set it if they do */
    uint8_t counter_set;   /* the DEVX driver resolves RCX_COUNTER_SET_OF_PORT */

    /* The driver fills in the rest. */
    bool own_register; /* no other worker rings it */
    bool blueflame;    /* known once a QP has been made */
    int event_fd;      /* readable when an armed CQ has fired */
    unsigned qps;
    rcx_xrc_domain_t xrc_domain; /* once open, the SRQ is made in it */
    struct rcx_verbs_state *verbs;
    struct rcx_devx_state *devx;

    /* A ticker looks for CQ errors. The lock starts as zeros, and covers the events of DEVX too. */
    pthread_mutex_t events_lock;
    rcx_completion_queue_t *cqs;
} rcx_adapter_t;

/* What a driver keeps of a queue. All zero means that there is none. */
typedef struct {
    union {
        struct ibv_cq *cq;
        struct ibv_srq *srq;
        struct ibv_qp *qp;
        struct mlx5dv_devx_obj *object;
    };
    uint32_t number;
    bool is_verbs_qp;
    rcx_pinned_t ring, dbrec;
    rcx_umem_t *own_umem;
} rcx_handle_t;

struct rcx_completion_queue {
    rcx_cq_t ring;
    rcx_handle_t handle;
    uint8_t *plain_copy; /* of a compressed ring */
    rcx_completion_queue_t *next_in_adapter;
};

typedef struct {
    rcx_srq_t ring;
    rcx_handle_t handle;
} rcx_receive_queue_t;

typedef struct {
    rcx_handle_t handle;
    rcx_doorbell_t doorbell; /* unless the worker's is shared by its QPs */
    rcx_last_wqe_t last_wqe;
    uint64_t serial; /* by which DEVX events name it; 0 if they do not */
    rcx_service_t service;
    bool halted;
} rcx_qp_t;

typedef struct {
    uint32_t count, entry_size;
    bool compressed;
    unsigned burst;
} rcx_cq_spec_t;

typedef struct {
    uint32_t count, strides;
    bool cyclic;   /* for the adapter too; else it follows the links */
    unsigned tags; /* the length of the tag list, or 0 */
    bool for_dct;
    const rcx_completion_queue_t *cq;
    rcx_srq_policy_t policy;
} rcx_srq_spec_t;

typedef struct {
    uint32_t bbs; /* 0 leaves the send side to the adapter, for rendezvous */
    const rcx_completion_queue_t *send_cq, *receive_cq;
    const rcx_receive_queue_t *srq;
    uint8_t scatter_responses, scatter_receives; /* 0, 32 or 64 bytes */
    rcx_service_t service; /* DC and XRC make an initiator, which only sends */
    bool full_handshake;   /* of that */
    bool places_directly;  /* verbs must know that now */
} rcx_qp_spec_t;

typedef struct {
    rcx_ordering_level_t level;
    bool forced;
} rcx_ordering_t;

/* Enhanced connection establishment: options of the adapter's transport, in a word of its own. */
typedef struct {
    uint32_t word;
    bool takes_offer; /* verbs ask for what the adapter offers instead */
} rcx_ece_t;

/* Timers are in the adapter's encodings. */
typedef struct {
    uint8_t timeout, retries, rnr_timer, rnr_retries, reads, log_backoff, log_ack_frequency;
    rcx_ordering_t ordering;
    rcx_ece_t ece;
} rcx_reliability_t;

/* A DCI has no peer: of its path, only what is local counts. */
typedef struct {
    rcx_path_t path;
    uint32_t peer_qpn;
    rcx_reliability_t reliability;
    bool on_any_port; /* of a bond; else the path's index chooses one */
} rcx_link_t;

typedef struct {
    const rcx_completion_queue_t *cq;
    const rcx_receive_queue_t *srq;
    uint64_t key;
    rcx_reliability_t reliability;
    uint8_t port;       /* on a bond, which of its ports answers */
    uint8_t reverse_sl; /* for the reads of a rendezvous */
    bool scatters, matches_tags, full_handshake;
} rcx_dct_spec_t;

/* After a failure, the matching close or destroy releases what was made. */
struct rcx_driver {
    const char *name;
    ucs_status_t (*open)(rcx_adapter_t *, rcx_fault_t *);
    void (*close)(rcx_adapter_t *);

    ucs_status_t (*create_cq)(rcx_adapter_t *, rcx_completion_queue_t *, rcx_cq_memory_t *,
                              rcx_fault_t *);
    void (*destroy_cq)(rcx_adapter_t *, rcx_handle_t *);
    /* Counts each waiting event into its CQ, and returns how many there were. */
    unsigned (*take_cq_events)(rcx_adapter_t *);
    /* Whether a CQ has had an error event, and which. Needs the events lock. */
    bool (*find_failed_cq)(rcx_adapter_t *, uint32_t *number);

    ucs_status_t (*create_srq)(rcx_adapter_t *, rcx_handle_t *, const rcx_srq_spec_t *,
                               rcx_srq_memory_t *, rcx_fault_t *);
    void (*destroy_srq)(rcx_adapter_t *, rcx_handle_t *);

    /* Leaves the QP in the INIT state. `txwq` is unused if the QP has no send ring. */
    ucs_status_t (*create_qp)(rcx_adapter_t *, rcx_qp_t *, const rcx_qp_spec_t *, rcx_txwq_t *txwq,
                              rcx_fault_t *);
    ucs_status_t (*connect_qp)(rcx_adapter_t *, rcx_qp_t *, const rcx_link_t *, rcx_fault_t *);
    /* Moves it to the error state, where it touches no buffer and flushes its requests. */
    ucs_status_t (*halt_qp)(rcx_adapter_t *, rcx_qp_t *, rcx_fault_t *);
    /* Whether a halted QP has given back every receive entry that it held. */
    bool (*qp_is_drained)(rcx_adapter_t *, rcx_qp_t *);
    void (*destroy_qp)(rcx_adapter_t *, rcx_qp_t *);

    /* Leaves it ready to receive. */
    ucs_status_t (*create_dct)(rcx_adapter_t *, rcx_handle_t *, const rcx_dct_spec_t *,
                               rcx_fault_t *);
    void (*destroy_dct)(rcx_adapter_t *, rcx_handle_t *);
};

extern const rcx_driver_t rcx_verbs_driver, rcx_devx_driver;
extern const char *const rcx_mmio_mode_names[];

ucs_status_t rcx_adapter_create_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq,
                                   const rcx_cq_spec_t *spec, rcx_fault_t *fault);
void rcx_adapter_destroy_cq(rcx_adapter_t *adapter, rcx_completion_queue_t *cq);
/* For any thread. Such a CQ reports nothing more, and the adapter stops its QPs. */
bool rcx_adapter_find_failed_cq(rcx_adapter_t *adapter, uint32_t *number);
/* Changes whenever progress has read a CQE. For the worker's thread. */
uint64_t rcx_adapter_activity(rcx_adapter_t *adapter);

ucs_status_t rcx_adapter_create_srq(rcx_adapter_t *adapter, rcx_receive_queue_t *srq,
                                    const rcx_srq_spec_t *spec, rcx_fault_t *fault);
void rcx_adapter_destroy_srq(rcx_adapter_t *adapter, rcx_receive_queue_t *srq);

/* As the driver's halt_qp, but only once. */
ucs_status_t rcx_adapter_halt_qp(rcx_adapter_t *adapter, rcx_qp_t *qp, rcx_fault_t *fault);

/* The address vector of a route. This makes system calls: only the kernel finds a MAC address. */
ucs_status_t rcx_adapter_resolve(const rcx_adapter_t *adapter, struct ibv_ah_attr *route,
                                 struct mlx5_wqe_av *vector, rcx_fault_t *fault);

/* Needs a QP to have been made. Replaces a mode whose promise the register cannot keep. */
rcx_mmio_mode_t rcx_adapter_choose_mmio(const rcx_adapter_t *adapter, rcx_notes_t *notes);

/*
 * libmlx5 reports a verbs CQ that got no UAR as an invalid argument. If that explains `fault`, this
 * adds the true reason and returns its status; otherwise it returns `status`.
 */
ucs_status_t rcx_adapter_blame_uncached_uar(const rcx_adapter_t *adapter, ucs_status_t status,
                                            rcx_fault_t *fault);

/* For the drivers. */
rcx_demand_t rcx_adapter_qp_demand(const rcx_adapter_t *adapter, size_t pinned_bytes);
ucs_status_t rcx_make_nonblocking(int fd, rcx_fault_t *fault);

#endif
