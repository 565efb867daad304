/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring layer as C++ sees it. Its tests play the adapter, on plain memory, by byte offsets. */
#ifndef RCX_TEST_RINGS_H
#define RCX_TEST_RINGS_H

#include "common/random.h"

#include <cstring>
#include <gtest/gtest.h>
#include <infiniband/mlx5dv.h>

extern "C" {
#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/srq.h"
#include "uct/ib/mlx5/ring/txwq.h"
}

inline uint64_t big_endian_at(const void *base, size_t offset, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | static_cast<const uint8_t *>(base)[offset + i];
    return value;
}

inline std::string bytes_at(const void *base, size_t length)
{
    return {static_cast<const char *>(base), length};
}

#endif
