/* SPDX-License-Identifier: BSD-3-Clause */
/* One sender with many endpoints, on a transport whose endpoints connect to an interface. */
#ifndef RCX_TEST_FAN_OUT_H
#define RCX_TEST_FAN_OUT_H

#include "common/fixture.h"
#include "common/pending.h"

class FanOut : public Fixture
{
protected:
    Endpoint &endpoint_to(Node &node)
    {
        Endpoint &endpoint = sender->add_endpoint();
        require_ok(v2::connect(endpoint, node.address()));
        return endpoint;
    }

    std::vector<Endpoint *> endpoints_to_receiver(size_t count)
    {
        std::vector<Endpoint *> endpoints(count);
        for (Endpoint *&endpoint : endpoints)
            endpoint = &endpoint_to(*receiver);
        return endpoints;
    }

    /* To a node that has closed. */
    Endpoint &dead_endpoint()
    {
        Node &node = add_node();
        Endpoint &endpoint = endpoint_to(node);
        node.close();
        return endpoint;
    }

    /* As UCP sends: at once if it can, and else from the pending queue. */
    void send_or_queue(Endpoint &endpoint, const std::function<ucs_status_t()> &send)
    {
        while (send() == UCS_ERR_NO_RESOURCE &&
               uct_ep_pending_add(endpoint, &make<Pending>(send), 0) == UCS_ERR_BUSY)
            continue;
    }

    /* Each endpoint numbers its messages from 0, and the receiver holds them to that. */
    void send_numbered(Endpoint &endpoint, size_t count = 1)
    {
        receiver->handlers[1] = [this](void *data, size_t, unsigned) {
            uint64_t header;
            memcpy(&header, data, sizeof(header));
            EXPECT_EQ(arrived_from[header >> 32]++, header & UINT32_MAX);
            order.push_back(header >> 32);
            return UCS_OK;
        };
        const uint64_t index = indexes_.emplace(&endpoint, indexes_.size()).first->second;
        for (; count != 0; count--, sent++) {
            const uint64_t header = index << 32 | sent_by_[index]++;
            send_or_queue(endpoint, [&endpoint, header] {
                return uct_ep_am_short(endpoint, 1, header, "", 0);
            });
        }
    }

    void await_numbered(Caller caller = Caller())
    {
        progress_until([&] { return order.size() >= sent; }, caller);
        progress_until_quiet();
        EXPECT_EQ(sent, order.size());
    }

    size_t sent = 0;
    std::vector<size_t> order; /* of their arrival, by endpoints in the order of their first send */
    std::map<size_t, uint64_t> arrived_from;

private:
    std::map<const Endpoint *, size_t> indexes_;
    std::map<size_t, uint64_t> sent_by_;
};

#endif
