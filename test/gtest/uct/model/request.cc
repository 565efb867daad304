/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a request into its call. */
#include "uct/model/request.h"

#include <gtest/gtest.h>

namespace model
{

ucs_status_t Request::try_post(uct_ep_h ep, const Extensions &rcx)
{
    Completion *asked = has_completion ? &completion : nullptr;
    transfer.completion = atomic.completion = tagged.completion = asked;
    atomic.result = &fetched;
    const uct_iov_t iov = payload.iov();
    switch (kind) {
    case Kind::transfer:
        return ::try_post(ep, transfer);
    case Kind::notifying_put:
        return transfer.op == Op::put_short
                   ? rcx.put_notify_short(ep, payload.data, payload.length, landing.address(),
                                          landing.rkey, label)
                   : rcx.put_notify_zcopy(ep, &iov, 1, landing.address(), landing.rkey, label,
                                          asked);
    case Kind::atomic:
        return ::try_post(ep, atomic);
    case Kind::tagged:
        return ::try_post(ep, tagged, rendezvous);
    case Kind::check:
        return uct_ep_check(ep, 0, asked);
    default:
        return uct_ep_flush(ep, flush_flags, asked);
    }
}

/* Printing is slow, so each name is made once. */
const std::string &Request::name() const
{
    static std::map<std::pair<Kind, unsigned>, std::string> names;
    auto named = [&](unsigned variety, const char *prefix, const auto &value) -> std::string & {
        std::string &name = names[{kind, variety}];
        if (name.empty())
            name = prefix + testing::PrintToString(value);
        return name;
    };
    static const std::string check = "check", flush = "flush", cancel = "cancelling flush",
                             remote = "remote flush";
    switch (kind) {
    case Kind::transfer:
        return named(static_cast<unsigned>(transfer.op), "", transfer.op);
    case Kind::notifying_put:
        return named(static_cast<unsigned>(transfer.op), "notifying ", transfer.op);
    case Kind::atomic:
        return named(atomic.op * 16 + atomic.width + atomic.fetches, "", atomic);
    case Kind::tagged:
        return named(static_cast<unsigned>(tagged.op), "tag ", tagged.op);
    case Kind::check:
        return check;
    default:
        return flush_flags == 0 ? flush : flush_flags == UCT_FLUSH_FLAG_CANCEL ? cancel : remote;
    }
}

} // namespace model
