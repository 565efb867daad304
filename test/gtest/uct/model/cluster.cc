/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the cluster, keeps it busy, and brings it to rest. */
#include "uct/model/cluster.h"

#include "common/simulator.h"

#include <unistd.h>

namespace model
{

namespace
{

constexpr size_t host_count = 4, link_count = 24;

/* Small, so that a leaked credit or buffer soon ends in a hang. */
Settings random_settings(Random &random)
{
    using Choices = std::map<std::string, std::vector<std::string>>;
    static const Choices rc_choices = {{"TX_CQ_LEN", {"128", "1024"}},
                                       {"TX_CQ_MODERATION", {"64", "8"}}};
    static const Choices dc_choices = {
        {"NUM_DCI", {"1", "3", "32"}},
        {"QUOTA", {"1", "32"}},
        {"TX_POLICY", {"dcs_quota", "dcs_quota", "dcs"}},
        {"COMPACT_AV", {"y", "y", "n"}},
        {"FC_HARD_REQ_TIMEOUT", {"1s"}},
    };
    static const Choices choices = {
        {"COALESCE", {"n", "y"}},
        {"TX_QUEUE_LEN", {"256", "16", "64"}},
        {"TX_MAX_BUFS", {"inf", "inf", "48"}},
        {"TX_NUM_GET_BYTES", {"inf", "inf", "8k"}},
        {"TX_INLINE_RESP", {"64", "32", "0"}},
        {"RX_INLINE", {"64", "32", "0"}},
        {"RX_QUEUE_LEN", {"64", "512"}},
        {"FC_WND_SIZE", {"8", "64"}},
        {"SRQ_TOPO", {"cyclic,cyclic_emulated", "list"}},
        {"MMIO_MODE", {"auto", "db"}},
        {"SIMD", {"auto", "portable"}},
        {"DM_COUNT", {"0", "2"}},
        {"CQE_ZIPPING_ENABLE", {"n", "try"}},
        {"TM_LIST_SIZE", {"8", "40"}},
    };
    Settings settings = {{"TIMEOUT", "1ms"},
                         {"RNR_TIMEOUT", "80us"},
                         {"TX_BUFS_GROW", "16"},
                         {"TM_SEG_SIZE", "12k"}};
    for (const auto &[name, values] : choices)
        settings.push_back({name, random.pick(values)});
    for (const auto &[name, values] : on_dc() ? dc_choices : rc_choices)
        settings.push_back({name, random.pick(values)});
    if (on_xrc())
        settings.insert(settings.end(), {{"CONNECT_TIMEOUT", "1s"},
                                         {"FC_MIN_WND", random.pick<std::string>({"2", "8"})}});
    return settings;
}

} // namespace

Cluster::Link::Link(Run &run, Host &near, Host &far, Endpoint &endpoint)
    : forth(run, near, far, endpoint), back(run, far, near, *endpoint.peer)
{
    forth.reverse = &back;
    back.reverse = &forth;
}

Cluster::Cluster(Run &run, const Flavour &flavour) : flavour(flavour), run_(run)
{
    const Settings md_settings = {{"MLX5_DEVX", flavour.devx ? "try" : "n"},
                                  {"PCI_RELAXED_ORDERING", flavour.relaxed ? "on" : "off"}};
    for (size_t device = 0; device < std::min<size_t>(devices().size(), 2); device++)
        domains.emplace_back(device, md_settings);
    while (hosts.size() < host_count)
        add_host(hosts.size() % 2 == 0 ? domains.front() : domains.back());
}

Cluster::~Cluster()
{
    run_.callbacks_act = false;
    for (Channel *channel : channels_)
        channel->destroy();
}

void Cluster::add_host(Domain &domain)
{
    Host &host = hosts.emplace_back(run_, domain, random_settings(run_.random) + flavour.settings);
    host.node.on_error = [this](Endpoint &endpoint) {
        for (Channel *channel : channels_) {
            if (&channel->endpoint == &endpoint)
                channel->note_error_handler();
        }
    };
}

Host &Cluster::pick_host()
{
    return *std::next(hosts.begin(), run_.random.below(hosts.size()));
}

Channel *Cluster::pick_channel()
{
    std::vector<Channel *> up;
    std::copy_if(channels_.begin(), channels_.end(), std::back_inserter(up),
                 [](const Channel *channel) { return channel->is_up(); });
    return up.empty() ? nullptr : run_.random.pick(up);
}

std::vector<Channel *> Cluster::channels_of(const Host &host) const
{
    std::vector<Channel *> own;
    std::copy_if(channels_.begin(), channels_.end(), std::back_inserter(own),
                 [&](const Channel *one) { return &one->near == &host && one->exists(); });
    return own;
}

void Cluster::try_to_connect()
{
    Host &near = pick_host(), &far = pick_host();
    if (!near.is_open() || !far.is_open() || near.free_ids().size() < 2 ||
        far.free_ids().size() < 2)
        return;
    std::vector<Endpoint *> ends;
    for (Host *host : {&near, &far}) {
        if (host->node.try_add_endpoint() == UCS_OK)
            ends.push_back(&host->node.endpoints.back());
    }
    if (ends.size() < 2 || v2::connect(*ends[0], ends[1]->address()) != UCS_OK ||
        v2::connect(*ends[1], ends[0]->address()) != UCS_OK) {
        run_.require(run_.resources_short || near.exposed || far.exposed, "cannot connect");
        run_.count("connection refused");
        for (Endpoint *end : ends)
            end->destroy();
        return;
    }
    ends[0]->peer = ends[1];
    ends[1]->peer = ends[0];
    Link &link = links_.emplace_back(run_, near, far, *ends[0]);
    channels_.insert(channels_.end(), {&link.forth, &link.back});
    run_.count("connection");
}

void Cluster::start_round()
{
    while (links_.size() < link_count) {
        try_to_connect();
        run_.stop_at_violation();
    }
    steps_left_ = run_.random.between(50, 800);
    run_.receives_first = !run_.receives_first;
    run_.callbacks_act = true;
}

bool Cluster::round_is_over() const
{
    return steps_left_ == 0 || std::any_of(hosts.begin(), hosts.end(),
                                           [](const Host &host) { return host.arena.is_full(); });
}

void Cluster::step()
{
    Random &random = run_.random;
    const size_t roll = random.below(1000);
    Host &host = pick_host();
    steps_left_ -= steps_left_ != 0;
    if (roll < 400) {
        /* A few endpoints get most of the work, so that some rings are full and others idle. */
        channels_[random.below(random.one_in(2) ? 6 : channels_.size())]->step();
    } else if (!host.is_open()) {
        return;
    } else if (roll < 402) {
        try_to_connect();
    } else if (roll < 420) {
        flush_interface(host, 0);
    } else if (roll < 650) {
        for (size_t left = host.has_tags() ? random.below(3) : 0; left != 0; left--)
            host.matcher.step();
    } else if (uct_worker_progress(host.node.worker) == 0 && random.one_in(8)) {
        /* The adapter needs a processor too. A yield would cost a time slice on a busy machine. */
        usleep(1);
    }
    run_.stop_at_violation();
}

void Cluster::check_interface_flush(const InterfaceFlush &flush)
{
    for (auto [channel, sent] : flush.covered) {
        run_.require(channel->ledger.has_completed(sent) || run_.resources_short,
                     "an interface flush ended before a request");
        if (flush.completion.status == UCS_OK)
            channel->ledger.confirm(sent);
    }
}

void Cluster::flush_interface(Host &host, unsigned flags)
{
    InterfaceFlush &flush = flushes_.emplace_back();
    bool batch_open = false, pending = false;
    flush.channels = channels_of(host);
    for (Channel *channel : flush.channels) {
        batch_open |= channel->has_batch();
        pending |= channel->has_pending();
        if (channel->is_up())
            flush.covered.emplace_back(channel, channel->ledger.sent());
    }
    flush.completion.then = [this, &flush] { check_interface_flush(flush); };
    const bool waits = !run_.random.one_in(3);
    const ucs_status_t status =
        uct_iface_flush(host.node.iface, flags, waits ? &flush.completion : nullptr);
    if (flags == 0) {
        run_.require((status == UCS_ERR_BUSY) == batch_open, "an interface flush ignored a batch");
        run_.require(status != UCS_OK || !pending, "an interface flush ignored a pending request");
    }
    if (status == UCS_OK)
        check_interface_flush(flush);
    if (!UCS_STATUS_IS_ERR(status))
        run_.count("interface flush");
    if (status != UCS_INPROGRESS || !waits)
        flushes_.pop_back();
}

void Cluster::cancel_interface(Host &host)
{
    flush_interface(host, UCT_FLUSH_FLAG_CANCEL);
    for (Channel *channel : channels_of(host))
        channel->note_interface_cancel();
}

void Cluster::close(Host &host)
{
    host.exposed = true;
    for (Channel *channel : channels_of(host)) {
        channel->destroy();
        channel->reverse->ledger.severed = true;
    }
    host.close();
}

void Cluster::wait_until(const std::function<const char *()> &waits_for)
{
    const double deadline = seconds_now() + deadline_ms() / 2e3;
    progress_until([&] {
        const char *lacking = waits_for();
        if (lacking != nullptr && seconds_now() > deadline)
            run_.object(std::string("it hangs, waiting for ") + lacking);
        run_.stop_at_violation();
        return lacking == nullptr;
    });
}

/* Nothing may need a further call to complete, unless it waits for a peer that may be gone. */
void Cluster::drain()
{
    constexpr double keepalive_seconds = 0.005;
    double next_keepalive = seconds_now();
    const double give_up_at = seconds_now() + 2;
    wait_until([&]() -> const char * {
        const bool keep_alive = seconds_now() > next_keepalive;
        next_keepalive += keep_alive ? keepalive_seconds : 0;
        const char *lacking = nullptr;
        for (Channel *channel : channels_) {
            if (channel->waits_for() == nullptr)
                continue;
            lacking = channel->waits_for();
            if (keep_alive && channel->is_up() && channel->is_exposed())
                uct_ep_check(channel->endpoint, 0, nullptr);
            /* On DC, an outage that fails the receiver's read leaves the sender's QP untouched. */
            if (on_dc() && channel->is_exposed() && seconds_now() > give_up_at)
                channel->ledger.cancel_open_rendezvous();
        }
        for (const InterfaceFlush &flush : flushes_)
            lacking = lacking == nullptr && flush.completion.calls == 0 ? "a flush" : lacking;
        return lacking;
    });
}

/* The first pass may take one end down, of which the other learns in the second. */
void Cluster::find_broken_links()
{
    for (bool first : {true, false}) {
        for (Channel *channel : channels_) {
            if (channel->is_up() && (first ? channel->is_exposed() : channel->ledger.severed))
                channel->submit(channel->workload.check());
            if (channel->exists() && first)
                channel->submit(channel->workload.flush(0));
        }
        drain();
    }
    for (Channel *channel : channels_) {
        run_.require(!channel->ledger.severed || !channel->is_up(),
                     "an endpoint passed its check after the connection was cut");
        if (channel->ledger.severed)
            channel->destroy();
    }
}

void Cluster::await_deliveries()
{
    wait_until([&]() -> const char * {
        for (const Channel *channel : channels_) {
            if (channel->far.listens() && !channel->ledger.confirmed_have_arrived())
                return "a message whose sender was told of its success";
        }
        return nullptr;
    });
    progress_until_quiet();
    for (Host &host : hosts) {
        if (!host.is_open())
            continue;
        host.matcher.cancel_all();
        wait_until([&] { return host.matcher.is_idle() ? nullptr : "the end of a tag receive"; });
    }
    progress_until_quiet();
}

void Cluster::check_for_leaks()
{
    /* A DCT and a DCI; or the handshake's QP. */
    uint64_t qps = on_rc() ? 0 : (on_dc() ? 2 : 1) * domains.size();
    for (Host &host : hosts) {
        /* A failed adapter gives nothing back before the interface closes. */
        if (host.adapter_failed)
            return;
        if (!host.is_open())
            continue;
        qps += host.own_qps +
               (on_dc() ? host.most_dcis - 1
                        : channels_of(host).size() * (host.has_tags() || on_xrc() ? 2 : 1));
        if (host.has_tags())
            host.matcher.check_capacity();
    }
    wait_until([&] {
        const uint64_t live = sim::counter("live_qps");
        return live == qps || (!on_rc() && live < qps) ? nullptr : "a QP to be freed";
    });
}

void Cluster::audit()
{
    for (const InterfaceFlush &flush : flushes_) {
        const std::vector<Channel *> &own = flush.channels;
        auto excuses = [](const Channel *channel) { return channel->is_exposed(); };
        run_.require(flush.completion.called_once(), "an interface flush did not complete once");
        run_.require(flush.completion.status == UCS_OK || run_.resources_short ||
                         std::any_of(own.begin(), own.end(), excuses),
                     "an interface flush failed though no fault had touched it");
    }
    flushes_.clear();
    for (Channel *channel : channels_)
        channel->audit();
    for (Host &host : hosts)
        host.audit();
    run_.resources_short = false;
    run_.stop_at_violation();
}

void Cluster::finish_round()
{
    run_.callbacks_act = false;
    for (Channel *channel : channels_)
        channel->close_batch(run_.random.one_in(2));
    drain();
    progress_until_quiet();
    find_broken_links();
    await_deliveries();
    check_for_leaks();
    sim::settle();
    audit();

    for (Link &link : links_) {
        if (link.forth.exists() != link.back.exists()) {
            link.forth.destroy();
            link.back.destroy();
        }
    }
    links_.remove_if([](const Link &link) { return !link.forth.exists(); });
    channels_.clear();
    for (Link &link : links_) {
        link.forth.exposed = link.back.exposed = false;
        channels_.insert(channels_.end(), {&link.forth, &link.back});
    }
    for (auto host = hosts.begin(); host != hosts.end();) {
        if (!host->is_open() && !host->adapter_failed)
            add_host(host->domain);
        host = host->is_open() ? std::next(host) : hosts.erase(host);
    }
}

} // namespace model
