/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs: their context, and what QPs of every type do alike. */
#ifndef SIM_NIC_QP_H
#define SIM_NIC_QP_H

#include "sim/fabric/port.h"
#include "sim/nic/cq.h"
#include "sim/nic/rq.h"

#define MAX_READS (1 << LOG_MAX_READS)

struct qp;
struct wqe;

enum atomic_mode {
    ATOMIC_MODE_NONE = 0,
    ATOMIC_MODE_STANDARD = 1,
    ATOMIC_MODE_ONLY_8_BYTES = 2,
    ATOMIC_MODE_UP_TO_8_BYTES = 3,
};

/* What may reach memory out of order. */
enum ordering_level {
    ORDERING_STRICT,
    ORDERING_RDMA, /* the data of reads and writes */
    ORDERING_ALL,  /* and sends */
};

/* What a state change can set. */
struct qp_attrs {
    struct path path;
    uint64_t dc_key; /* a target's own, or that of an initiator's target */
    struct port port;
    uint16_t pkey_index;
    uint16_t mtu;
    uint32_t dest_qpn;
    uint32_t qkey;
    uint32_t send_psn;
    uint32_t receive_psn;
    uint32_t ece;   /* as asked for */
    uint8_t access; /* enum ibv_access_flags */
    uint8_t atomic_mode;
    uint8_t max_reads_out;
    uint8_t max_reads_in;
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t log_max_message;
    uint8_t log_backoff;
    uint8_t log_ack_frequency;
    uint8_t counter_set;
    uint8_t ordering; /* enum ordering_level, as asked for */
    bool forces_ordering;
    uint8_t bond_link; /* 0 leaves the choice to the adapter */
};

/* The ring itself is the record of what is in flight: a retry reads its WQEs again. */
struct send_progress {
    uint16_t posted; /* counts of WQEBBs, in the order in which they trail each other */
    uint16_t started;
    uint16_t next;
    uint16_t oldest;
    uint32_t next_offset;
    uint32_t next_psn;
    uint32_t oldest_psn;
    uint32_t acked_psn; /* the first that is not */
    uint32_t sent_psn;  /* likewise */
    uint32_t lost_psn;  /* the first, if `lost_request` */
    uint64_t waiting_since;
    struct timer timer; /* set while it waits for an answer, for room, or after an RNR */
    uint64_t rnr_round; /* when the try that last met an RNR began */
    uint64_t try_round;
    uint8_t reads_in_flight;
    uint8_t retries;
    uint8_t rnr_retries;
    bool in_rnr_delay;
    bool saw_loss;     /* the peer has said so, since the last try or progress */
    bool lost_request; /* in this try, on leaving */
    bool went_back;
    bool follows_umr; /* the next WQE to start */
};

struct send_queue {
    uint8_t *bbs; /* NULL if there is no ring */
    const __be32 *dbrec;
    struct loans *loans; /* in strict mode alone */
    uint8_t log_size;
    bool is_internal; /* the adapter posts to it, for rendezvous */
};

enum inbound_target {
    INBOUND_NONE,
    INBOUND_MEMORY,
    INBOUND_RECEIVE,
    INBOUND_STRIDES,
    INBOUND_TAG,
};

struct receive_progress {
    uint32_t expected_psn;
    uint32_t offset; /* in the message that is arriving */
    enum inbound_target target;
    struct rq_slot slot;
    struct mlx5_wqe_data_seg tag_buffer;
    uint16_t tag_index;
    uint8_t app_op;
    bool sent_nak;
    bool is_established;
    uint8_t next_result;
    /* An atomic that is sent again must not run again. */
    uint32_t result_psns[MAX_READS];
    uint64_t results[MAX_READS];
};

/* The values are those of the firmware's `st`. */
enum qp_type {
    QP_RC = 0,
    QP_UD = 2,
    QP_XRC_INITIATOR = 3,
    QP_DCI = 5,
    QP_DCT = 0x100,        /* to the firmware an object of another kind */
    QP_XRC_TARGET = 0x103, /* to the firmware an XRC QP without a send ring */
};

/* What follows the rendezvous header on DC: the sender's own target. */
struct rendezvous_address {
    __be32 sl_dct;
    __be32 reserved;
    __be64 dc_key;
};

/* All in which one type of QP differs from another. */
struct qp_ops {
    enum qp_type type;
    bool has_av;          /* each WQE names its destination in an address vector */
    bool is_datagram;     /* it only sends, and at most an MTU */
    bool raises_last_wqe; /* once it has failed, if it shares a receive queue */

    /* Whether it can go to RTR or RTS with these. NULL if any will do. */
    bool (*attrs_are_valid)(const struct qp *qp, const struct qp_attrs *attrs);
    /* Takes a turn in RTS. False if it could do nothing. */
    bool (*send)(struct qp *qp);
    /* Takes a packet that its port has accepted. False if that is not for this QP. */
    bool (*receive)(struct qp *qp, const struct packet *packet);
    /* Its timer is due. */
    void (*expire)(struct qp *qp);

    /* The rest may be NULL. */

    /* Points `attrs` at the WQE's destination. False if earlier WQEs must finish first. */
    bool (*aim)(struct qp *qp, const struct wqe *wqe);
    /* It is about to send a packet while it waits for the answer to no other. */
    void (*connect)(struct qp *qp);
    /* It has failed, or starts again. */
    void (*disconnect)(struct qp *qp);
    /* Another QP that is to run a rendezvous from this address, or NULL if memory ran out. */
    struct qp *(*fetcher)(struct qp *qp, const struct rendezvous_address *sender);
};

/* An initiator's connection to the target in its `attrs`. */
struct dci_state {
    uint32_t session; /* 0 until it has tried to connect */
    uint32_t first_psn;
};

struct dct_state {
    void *connections; /* trees of tsearch */
    void *fetchers;
    uint32_t key_violations;
    bool is_armed; /* for an event at the next violation */
};

struct qp {
    /* The creator sets these, the ring in `sq`, and the device in `attrs`. */
    const struct qp_ops *ops;
    struct listener *listener;
    struct uar *uar;
    struct cq *send_cq;
    struct cq *receive_cq;
    struct rq *rq; /* `own_rq`, or a shared one */
    struct rq own_rq;
    struct send_queue sq;
    uint32_t pd;
    uint32_t user_index;
    uint8_t inline_response; /* most bytes that go in a CQE */
    uint8_t inline_receive;
    bool offloads_rendezvous;
    bool cannot_fault; /* the kernel resolves faults in the WQEs of its own QPs alone */

    struct qp *dct; /* set in the QPs that a DC target makes for itself */

    uint32_t number;
    uint32_t index_in_uar;
    enum ibv_qp_state state;
    struct qp_attrs attrs;
    struct send_progress tx;
    struct receive_progress rx;
    union {
        struct dci_state initiator;
        struct dct_state target;
        uint8_t srq_node; /* of an XRC initiator: the process that serves its requests now */
    };
    bool is_flushing;
    uint8_t link_in_use; /* of a bond */
    struct detour *late_requests, *late_answers;
    struct qp_line *line; /* in which it waits for a turn, or NULL */
    TAILQ_ENTRY(qp) in_line;
    TAILQ_ENTRY(qp) in_flushing;
};

/* Whether a reliable QP can work with this MTU, these depths and this size of message. */
static inline bool qp_limits_are_valid(const struct qp_attrs *attrs)
{
    return attrs->mtu && attrs->max_reads_in <= MAX_READS && attrs->max_reads_out <= MAX_READS &&
           attrs->log_max_message <= LOG_MAX_MESSAGE;
}

/* The level in force, which the administrator may have raised. */
enum ordering_level qp_ordering(const struct qp *qp);

/* The link that it prefers, or 0 if it has none and is not on a bond. */
static inline unsigned qp_bond_link(const struct qp *qp)
{
    return qp->attrs.bond_link || !port_is_bonded(qp->attrs.port) ? qp->attrs.bond_link
                                                                  : 1 + qp->number % BOND_LINKS;
}

/* The link that carries the traffic of those who prefer this one. */
static inline unsigned bond_remap(struct port port, unsigned link)
{
    return port_link_is_up(port, link) ? link : BOND_LINKS + 1 - link;
}

/* The fault of a peer's access names the key, so it is resolved whoever made the QP. */
static inline struct claim qp_claim(const struct qp *qp, unsigned access)
{
    return (struct claim){.pd = qp->pd,
                          .access = access,
                          .qpn = qp->number,
                          .cannot_fault = qp->cannot_fault && !(access & ACCESS_REMOTE)};
}

/* The process to which its packets for a QP go. */
static inline unsigned qp_node_for(const struct qp *qp, uint32_t dest_qpn)
{
    return qp->ops->type == QP_XRC_INITIATOR ? qp->srq_node : node_of(dest_qpn);
}

struct qp *qp_find(uint32_t number);

/* A tag-matching queue has a CQ of its own, which takes the place of the QP's. */
struct cq *qp_receive_cq(const struct qp *qp);

/* Tells the QP how many WQEBBs have been posted, modulo 2^16. */
void qp_ring(struct qp *qp, uint16_t posted);
void qp_make_ready(struct qp *qp);
/* Has the QP wait, behind those that came before, until the link to a node has room. */
void qp_stall(struct qp *qp, unsigned node);
void qp_unstall(struct qp *qp);
bool qp_is_stalled(const struct qp *qp);
void qp_leave_line(struct qp *qp);
void qp_stop_waiting(struct qp *qp);

/* Moves to the error state; the flush follows in the QP's next turn. */
void qp_fail(struct qp *qp);
void qp_fail_with_event(struct qp *qp, enum nic_event event);
void qp_fail_users_of_broken_cqs(void);

/* Tells a requester that it waits in vain. See PACKET_LOST. */
void qp_report_loss(uint32_t requester, uint32_t responder);

/* Starts a packet to a QP, or returns NULL if it is lost on the way. */
struct packet *qp_new_packet(struct qp *qp, const struct path *path, uint32_t dest_qpn,
                             const struct packet *header);

#endif
