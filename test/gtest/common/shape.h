/* SPDX-License-Identifier: BSD-3-Clause */
/* Random lengths and gather lists for the seeded tests. */
#ifndef RCX_TEST_SHAPE_H
#define RCX_TEST_SHAPE_H

#include "common/operation.h"
#include "common/random.h"

/* Mostly within the few WQEBBs where a WQE changes shape; now and then up to `longest`. */
size_t random_length(Random &random, Limits range, size_t longest);

/* Chooses the transfer's header and pieces. */
void split_at_random(Random &random, const uct_iface_attr_t &attr, Transfer &transfer);

#endif
