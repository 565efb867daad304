/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys: what they allow, and where they lead. */
#ifndef SIM_NIC_MKEY_H
#define SIM_NIC_MKEY_H

#include "sim/nic/dma.h"

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_ioctl_verbs.h>

#define ACCESS_LOCAL_READ 0U
#define ACCESS_REMOTE     (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* What a peer may write, the adapter must be allowed to. */
static inline bool access_is_consistent(uint64_t access)
{
    return (access & IBV_ACCESS_LOCAL_WRITE) ||
           !(access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC));
}

/* A range of another key, in host order. */
struct mkey_piece {
    uint64_t address;
    uint64_t length;
    uint32_t key;
};

struct mkey_entry {
    struct mkey_piece piece;
    uint32_t stride; /* by which it moves on in each round of an interleaved key */
};

#define ANY_QP 0xffffffU

struct mkey {
    uint32_t key;
    uint32_t pd;
    unsigned access; /* enum ibv_access_flags */
    bool is_relaxed;
    bool is_device_memory;
    bool is_on_demand;
    bool is_dma_buf;
    bool is_window;
    bool is_free; /* it leads nowhere until a UMR fills it */
    bool allows_umr;
    bool allows_remote_invalidation;
    uint32_t qpn;      /* of the only QP through which a peer may use it; ANY_QP or 0 for all */
    uint32_t capacity; /* for entries; 0 unless the key is indirect */
    uint32_t rounds;   /* 0 unless the entries are interleaved */
    uint64_t start;    /* the addresses that WQEs use */
    uint64_t length;
    uint64_t memory; /* where `start` lies in the process, unless there are pieces */
    uint32_t num_pieces;
    struct mkey_entry pieces[];
};

/* Who asks for memory, and for what. */
struct claim {
    uint32_t pd;
    unsigned access;
    bool cannot_fault;
    uint32_t qpn; /* 0 if that has been checked */
};

/* Gives a filled-in key its number, with this low byte. Returns 0 or an errno. */
int mkey_install(struct mkey *mkey, uint8_t low_byte);
void mkey_remove(struct mkey *mkey);
const struct mkey *mkey_find(uint32_t key);
/* Whatever its tag. */
struct mkey *mkey_at_index(uint32_t key);

/* Checks an access and, unless `dma` is NULL, adds the memory behind it to the transfer. */
bool mkey_map(struct claim claim, struct mkey_piece range, struct dma *dma);

bool mkey_read(struct claim claim, struct mkey_piece range, void *data);
bool mkey_write(struct claim claim, struct mkey_piece range, const void *data);

/* A list of pointer segments, as a receive WQE has. */
struct scatter_list {
    const struct mlx5_wqe_data_seg *segments;
    unsigned count;
};

struct mkey_piece segment_range(const struct mlx5_wqe_data_seg *segment);

/* Whether one of its keys is paged on demand. */
bool scatter_list_may_fault(struct scatter_list list);

/* Writes at an offset of the list, or with no data only checks. Returns 0 or a CQE syndrome. */
uint8_t scatter(uint32_t pd, struct scatter_list list, uint64_t offset, const void *data,
                uint32_t length);

#endif
