/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a host, and takes its active messages and notifications. */
#include "uct/model/host.h"

#include "common/simulator.h"

namespace model
{

Domain::Domain(size_t device, const Settings &md_settings) : device(device)
{
    NodeOptions options;
    options.device = device;
    options.md_settings = md_settings;
    require_ok(node.open(options));
    node.polled = false;
    source = node.allocate(4 * longest_payload).randomize();
}

Host::Host(Run &run, Domain &domain, const Settings &settings)
    : domain(domain), arena(domain.node.allocate(2 << 20)),
      matcher(run, node, arena, [this](uint32_t label) { return find(label); }), run_(run)
{
    NodeOptions options(settings);
    options.device = domain.device;
    options.md_of = &domain.node;
    options.adjust = [this](uct_iface_params_t &params) { matcher.listen(params); };
    const sim::Delta qps("live_qps");
    require_ok(node.open(options));
    own_qps = qps();
    for (const Setting &setting : settings)
        most_dcis = setting.name == "NUM_DCI" ? std::stoul(setting.value) : most_dcis;
    rcx.emplace(node.iface);
    if (!on_dc())
        require_ok(rcx->iface_set_notify_handler(node.iface, on_notification, this));
    for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
        node.handlers[id] = [this, id](void *data, size_t length, unsigned flags) {
            return on_message(id, {static_cast<uint8_t *>(data), length}, flags);
        };
    }
}

void Host::close()
{
    release_descriptors();
    node.close();
}

std::vector<uint8_t> Host::free_ids() const
{
    std::vector<uint8_t> ids;
    for (uint8_t id = 0; id < UCT_AM_ID_MAX; id++) {
        if (senders[id].ledger == nullptr)
            ids.push_back(id);
    }
    return ids;
}

Request *Host::find(uint32_t label)
{
    const uint8_t id = Ledger::id_in(label);
    return id < UCT_AM_ID_MAX && senders[id].ledger != nullptr ? senders[id].ledger->find(label)
                                                               : nullptr;
}

ucs_status_t Host::on_message(uint8_t id, Span bytes, unsigned flags)
{
    Ledger *ledger = senders[id].ledger;
    Request *request = ledger != nullptr ? ledger->take_active_message() : nullptr;
    run_.require(request != nullptr, "an active message arrived unsent, or twice");
    if (request == nullptr)
        return UCS_OK;
    ledger->require_equal(bytes, request->payload, *request);
    ledger->note_arrival(*request, ++run_.arrivals);
    request->whole = true;
    senders[id].after_message();

    if (run_.random.one_in(100))
        release_descriptors();
    if ((flags & UCT_CB_PARAM_FLAG_DESC) == 0 || !run_.random.one_in(8))
        return UCS_OK;
    kept_.emplace_back(bytes, request->payload);
    run_.count("descriptor kept");
    return UCS_INPROGRESS;
}

void Host::on_notification(void *self, uct_ep_h ep, uint32_t label, size_t length)
{
    auto *host = static_cast<Host *>(self);
    Request *request = host->find(label);
    host->run_.require(request != nullptr, "a notification arrived that nobody sent");
    if (request == nullptr)
        return;
    const Sender &sender = host->senders[request->ledger->id];
    sender.ledger->require(request->kind == Kind::notifying_put &&
                               length == request->payload.length &&
                               ep == (on_xrc() ? nullptr : sender.endpoint->handle),
                           *request, "its notification has a wrong length or endpoint");
    sender.ledger->note_arrival(*request, ++host->run_.arrivals);
    request->whole = true;
    sender.after_message();
}

void Host::release_descriptors()
{
    for (const auto &[descriptor, payload] : std::exchange(kept_, {})) {
        run_.require(difference(descriptor, payload).empty(), "a kept descriptor was overwritten");
        uct_iface_release_desc(descriptor.data);
    }
}

void Host::audit()
{
    release_descriptors();
    matcher.audit(listens());
    run_.require(arena.reset(), "bytes were written that no sent request accounts for");
    exposed = false;
}

} // namespace model
