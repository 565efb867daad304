/* SPDX-License-Identifier: BSD-3-Clause */
/* One interface of the model, as a receiver: it hands each arrival to its sender's ledger. */
#ifndef RCX_TEST_MODEL_HOST_H
#define RCX_TEST_MODEL_HOST_H

#include "uct/model/matcher.h"

namespace model
{

/* What outlives the hosts of one adapter. */
struct Domain {
    Domain(size_t device, const Settings &md_settings);

    size_t device;
    Node node;
    Span source; /* of all payloads */
};

class Host
{
public:
    struct Sender {
        Ledger *ledger = nullptr;
        Endpoint *endpoint = nullptr; /* ours, at which its messages arrive */
        std::function<void()> after_message;
    };

    Host(Run &run, Domain &domain, const Settings &settings);
    ~Host() { close(); }
    void close();
    bool is_open() const { return node.iface != nullptr; }
    bool has_tags() const { return node.has(UCT_IFACE_FLAG_TAG_EAGER_BCOPY); }
    /* False once it may miss what its adapter has acknowledged. */
    bool listens() const { return is_open() && !adapter_failed; }

    /* The active-message ids that no sender has. */
    std::vector<uint8_t> free_ids() const;
    void audit();

    Domain &domain;
    Node node;
    Arena arena;
    Matcher matcher;
    std::optional<Extensions> rcx;
    Sender senders[UCT_AM_ID_MAX];
    uint64_t own_qps; /* those that it holds without any endpoint */
    uint64_t most_dcis = 0;
    bool exposed = false; /* a fault of this round may break any of its connections */
    bool adapter_failed = false;

private:
    Request *find(uint32_t label);
    ucs_status_t on_message(uint8_t id, Span bytes, unsigned flags);
    static void on_notification(void *self, uct_ep_h ep, uint32_t label, size_t length);
    void release_descriptors();

    Run &run_;
    std::vector<std::pair<Span, Span>> kept_; /* a descriptor, and what it must still hold */
};

} // namespace model

#endif
