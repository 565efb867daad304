/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of faults. One that exposes nothing must break nothing. */
#include "uct/model/faults.h"

#include "common/simulator.h"

#include <set>

namespace model
{

void Saboteur::end_round()
{
    for (const std::string &setting : std::exchange(undo_, {}))
        sim::inject(setting);
}

void Saboteur::expose_hosts(const Domain *domain)
{
    for (Host &host : cluster_.hosts)
        host.exposed |= domain == nullptr || &host.domain == domain;
}

void Saboteur::for_this_round(const std::string &setting, const std::string &undo)
{
    sim::inject(setting);
    undo_.push_back(undo);
    for (int i = 0; i < 100; i++)
        cluster_.step();
}

/* It lasts about as long as the retries do, so that some connections outlive it. */
void Saboteur::outage(const std::string &setting, const std::string &undo)
{
    const double end = seconds_now() + static_cast<double>(run_.random.below(20)) / 1e3;
    for_this_round(setting, undo);
    progress_until([&] { return seconds_now() > end; });
    sim::inject(undo);
}

void Saboteur::shortage(const std::string &setting, const std::string &undo)
{
    run_.resources_short = true;
    /* A receiver may be left without buffers. */
    if (cluster_.flavour.impatient)
        expose_hosts();
    for_this_round(setting, undo);
    for (int i = 0; i < 4; i++)
        cluster_.try_to_connect();
}

/* A write is held only until other traffic comes, so a fence shows best where none does. */
void Saboteur::reorder_writes()
{
    for_this_round("reorder=on", "reorder=off");
    run_.callbacks_act = false;
    progress_until_quiet();
    std::set<Channel *> watched;
    for (int i = 0; i < 40; i++) {
        Channel *channel = cluster_.pick_channel();
        if (channel == nullptr || !channel->workload.has_room() || !watched.insert(channel).second)
            continue;
        for (bool fenced : {false, true})
            channel->submit(channel->workload.put(fenced));
    }
    const double end = seconds_now() + 0.005;
    sleep_until([&] {
        for (Channel *channel : watched)
            channel->ledger.watch_fenced_puts();
        return seconds_now() > end;
    });
    run_.callbacks_act = true;
}

void Saboteur::fail_adapter(const char *how, const Domain &domain)
{
    const std::string &port = devices()[domain.device].name;
    expose_hosts(&domain);
    for (Host &host : cluster_.hosts)
        host.adapter_failed |= &host.domain == &domain;
    /* No pool can grow without the adapter. */
    run_.resources_short = failed_an_adapter_ = true;
    sim::inject(how + ("=" + port.substr(0, port.find(':'))));
}

std::vector<Saboteur::Fault> Saboteur::faults_of_a_connection(Channel &channel)
{
    Workload &workload = channel.workload;
    auto send = [&](Request &request) {
        channel.exposed = true;
        channel.submit(request);
    };
    /* The adapter would else be done with the work before the fault came. */
    auto in_flight = [&](const std::function<void()> &fault) {
        return [&channel, fault] {
            const sim::Pause pause;
            channel.post_some(20);
            fault();
        };
    };
    return {
        {"invalidate", true, in_flight([&] { channel.invalidate(); })},
        {"cancel", true, in_flight([&] { channel.cancel(); })},
        {"destroy", true, in_flight([&] { channel.destroy(); })},
        {"destroy the peer", true, in_flight([&] { channel.reverse->destroy(); })},
        {"cancel an interface", true, in_flight([&] { cluster_.cancel_interface(channel.near); })},
        {"close an interface", true, in_flight([&] { cluster_.close(channel.near); })},
        {"wrong key", workload.has_room(), [&, send] { send(workload.put_with_a_wrong_key()); }},
        {"eager message too long", channel.far.has_tags() && channel.far.is_open(),
         [&, send] {
             channel.far.matcher.cancel_all();
             progress_until_quiet();
             channel.far.matcher.post(short_topic);
             sim::settle();
             if (channel.exists() && workload.has_room())
                 send(workload.eager_too_long_for_its_topic());
         }},
    };
}

std::vector<Saboteur::Fault> Saboteur::faults_of_the_network(Host &host)
{
    const bool impatient = cluster_.flavour.impatient;
    const std::string port = devices()[host.domain.device].name;
    auto cut_all = [this](const char *setting, const char *undo) {
        expose_hosts();
        outage(setting, undo);
    };
    return {
        {"writes reordered", cluster_.flavour.relaxed, [this] { reorder_writes(); }},
        {"some loss", true, [this] { for_this_round("loss=0.5%", "loss=0"); }},
        {"total loss", true, [=] { cut_all("loss=1", "loss=0"); }},
        {"some RNR", !impatient, [this] { for_this_round("rnr=20%", "rnr=0"); }},
        {"long RNR", !impatient, [this] { outage("rnr=1", "rnr=0"); }},
        {"RNR exhaustion", impatient, [=] { cut_all("rnr=70%", "rnr=0"); }},
        {"partition changed", !host.node.is_roce(),
         [=] { cut_all("pkeys=0x8001", "pkeys=0xffff"); }},
        {"GIDs unroutable", true,
         [=] { cut_all("unroutable-gids=0,1,2,3", "unroutable-gids=none"); }},
        {"port down", true,
         [this, &host, port] {
             expose_hosts(&host.domain);
             outage("port-down=" + port, "port-up=" + port);
         }},
    };
}

std::vector<Saboteur::Fault> Saboteur::faults_of_the_adapter(Host &host)
{
    auto limit = [this](const std::string &option, const char *gauge, const char *usual) {
        return [=] {
            shortage(option + "=" + std::to_string(sim::counter(gauge) + run_.random.below(2)),
                     option + "=" + usual);
        };
    };
    auto up_to = [this](size_t most) { return std::to_string(run_.random.between(1, most)); };
    /* With a second adapter, there are others that must carry on. */
    const bool may_fail = cluster_.domains.size() > 1 && !failed_an_adapter_;
    return {
        {"late completions", true,
         [=] { for_this_round("completion-delay=" + up_to(2000), "completion-delay=0"); }},
        {"no more QPs", true, limit("max-qps", "live_qps", "65536")},
        {"no more CQs", true, limit("max-cqs", "live_cqs", "4M")},
        {"no more keys", true, limit("max-mkeys", "live_mkeys", "4M")},
        {"no more locked memory", true, limit("memlock", "pinned_bytes", "unlimited")},
        {"a command fails", true, [=] { shortage("fail-command=" + up_to(20), "fail-command=0"); }},
        {"fatal event", may_fail, [this, &host] { fail_adapter("fatal", host.domain); }},
        {"dead adapter", may_fail, [this, &host] { fail_adapter("dead", host.domain); }},
    };
}

bool Saboteur::inject()
{
    Channel *channel = cluster_.pick_channel();
    if (channel == nullptr)
        return false;
    /* A fault matters most where there is work in flight. */
    channel->step();
    if (channel->is_up() && !channel->has_batch() && run_.random.one_in(2)) {
        channel->start_batch();
        channel->post_some(4);
    }
    if (!channel->is_up())
        return false;

    std::vector<Fault> rarest;
    size_t fewest = SIZE_MAX;
    for (const auto &faults :
         {faults_of_a_connection(*channel), faults_of_the_network(channel->near),
          faults_of_the_adapter(channel->near)}) {
        for (const Fault &fault : faults) {
            const size_t uses = run_.faults[fault.name];
            if (!fault.fits || uses > fewest)
                continue;
            if (uses < std::exchange(fewest, uses))
                rarest.clear();
            rarest.push_back(fault);
        }
    }
    /* The first pass keeps the order of the table, which ends with the faults that end a cluster.
     */
    const Fault &fault = fewest == 0 ? rarest.front() : run_.random.pick(rarest);
    run_.faults[fault.name]++;
    run_.round += std::string(", ") + fault.name;
    fault.inject();
    return true;
}

} // namespace model
