/* SPDX-License-Identifier: BSD-3-Clause */
/* The layers above the rings, as C++ sees them. */
#ifndef RCX_TEST_PARTS_H
#define RCX_TEST_PARTS_H

#include "common/logs.h"
#include "common/variables.h"
#include "uct/unit/rings.h"

#include <uct/api/uct.h>

#define _Alignas alignas
#define _Static_assert static_assert
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc99-designator"
#endif
extern "C" {
#include "uct/ib/conn/state.h"
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/proto/batch.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/rx/poll.h"
#include "uct/ib/tag/rendezvous.h"
#include "uct/ib/tx/poll.h"
#include "uct/ib/tx/slow_path.h"
#include "uct/unit/fake/transport.h"
}
#pragma GCC diagnostic pop

#include <functional>
#include <map>

/* Counts its calls, so that a second one shows. */
struct Done : uct_completion_t {
    explicit Done(std::function<void()> then = [] {})
        : uct_completion_t{call, 1, UCS_OK}, then(std::move(then))
    {
    }
    Done(const Done &) = delete;

    static void call(uct_completion_t *self)
    {
        static_cast<Done *>(self)->calls++;
        static_cast<Done *>(self)->then();
    }

    std::function<void()> then;
    unsigned calls = 0;
};

#endif
