/* SPDX-License-Identifier: BSD-3-Clause */
/* Hosts and their connections, which work in rounds; after each, all comes to rest and is checked.
 */
#ifndef RCX_TEST_MODEL_CLUSTER_H
#define RCX_TEST_MODEL_CLUSTER_H

#include "uct/model/channel.h"

namespace model
{

/* What the hosts of a cluster have in common. */
struct Flavour {
    const char *name;
    Settings settings;
    bool devx;
    bool relaxed;   /* writes may pass each other, unless fenced */
    bool impatient; /* a sender gives up on a receiver that is not ready */
};

class Cluster
{
public:
    Cluster(Run &run, const Flavour &flavour);
    ~Cluster();

    void start_round();
    /* One random action, on any host. */
    void step();
    bool round_is_over() const;
    /* The faults must have ended. */
    void finish_round();

    /* Null if no endpoint is up. */
    Channel *pick_channel();
    Host &pick_host();
    void try_to_connect();
    void cancel_interface(Host &host);
    void close(Host &host);

    const Flavour &flavour;
    std::list<Domain> domains;
    std::list<Host> hosts;

private:
    struct Link {
        Link(Run &run, Host &near, Host &far, Endpoint &endpoint);
        Channel forth, back;
    };
    struct InterfaceFlush {
        Completion completion;
        std::vector<Channel *> channels;
        std::vector<std::pair<Channel *, size_t>>
            covered; /* those that were up, and their requests */
    };

    void add_host(Domain &domain);
    std::vector<Channel *> channels_of(const Host &host) const;
    void flush_interface(Host &host, unsigned flags);
    void check_interface_flush(const InterfaceFlush &flush);
    void wait_until(const std::function<const char *()> &waits_for);
    void drain();
    void find_broken_links();
    void await_deliveries();
    void check_for_leaks();
    void audit();

    Run &run_;
    std::list<Link> links_;
    std::vector<Channel *> channels_;
    std::deque<InterfaceFlush> flushes_;
    size_t steps_left_ = 0;
};

} // namespace model

#endif
