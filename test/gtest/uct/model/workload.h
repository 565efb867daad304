/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws the requests of one direction of a connection. */
#ifndef RCX_TEST_MODEL_WORKLOAD_H
#define RCX_TEST_MODEL_WORKLOAD_H

#include "uct/model/host.h"

namespace model
{

class Workload
{
public:
    Workload(Run &run, Ledger &ledger, Host &near, Host &far)
        : run_(run), random_(run.random), ledger_(ledger), near_(near), far_(far)
    {
    }

    /* Whether a request that needs memory can be drawn. */
    bool has_room() const { return !near_.arena.is_full() && !far_.arena.is_full(); }
    Request &any();
    Request &put(bool fenced);
    Request &put_with_a_wrong_key();
    Request &eager_too_long_for_its_topic();
    Request &check();
    Request &flush(unsigned flags);

private:
    Span bytes_of(const Host &host, size_t length);
    Request &transfer(Op op, size_t longest);
    Request &any_transfer();
    Request &notifying_put();
    Request &atomic();
    Request &tagged(TagOp op, uct_tag_t topic, size_t length);
    Request &any_tagged();

    const Run &run_;
    Random &random_;
    Ledger &ledger_;
    Host &near_, &far_;
};

} // namespace model

#endif
