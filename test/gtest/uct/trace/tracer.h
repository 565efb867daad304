/* SPDX-License-Identifier: BSD-3-Clause */
/* Single-steps a call, and lists in order what it does that the adapter or another core can see. */
#ifndef RCX_TEST_TRACE_TRACER_H
#define RCX_TEST_TRACE_TRACER_H

#include "uct/trace/places.h"

#include <functional>
#include <string>
#include <vector>

namespace tracer
{

struct Watch {
    const char *name;
    place_t place;
};

/* It needs x86-64, and SIGTRAP, which strict mode and ThreadSanitizer keep for themselves. */
bool is_possible();

/*
 * The adapter must be paused. The result has these words, with spaces between:
 *
 *   a watch's name    stores that change it, with nothing else between them
 *   doorbell:NxW      N stores of W bytes each, in rising order, from the start of a send register
 *   mmio:NxW          the same to any other place on the adapter
 *   sfence, fence     that instruction, and any other fence, in the library of `iface`
 *   locked            a locked instruction there
 *   unlock            the clearing of the static flag that this has set
 */
std::string trace(uct_iface_h iface, const std::vector<Watch> &watches,
                  const std::function<void()> &call);

} // namespace tracer

#endif
