/* SPDX-License-Identifier: BSD-3-Clause */
/* What the adapter has, by its own word through libibverbs and libmlx5. No transport is asked. */
#ifndef RCX_TEST_PROFILE_H
#define RCX_TEST_PROFILE_H

#include <string>

/* What needs DEVX is false also where UCX_IB_MLX5_DEVX turns that off. */
struct Profile {
    bool blueflame;
    bool compression;
    bool device_memory;
    bool devx;
    bool indirect_keys;
    bool infiniband;
    bool masked_atomics;
    bool multi_packet;
    bool tags;

    bool pci_atomics;
    bool places_directly; /* it can, and this UCX asks for that */

    /* Those of a ConnectX-5's features that are false, in the order above, with spaces between. */
    std::string lacks() const;
};

/* Of the first of devices(). */
const Profile &profile();

#endif
