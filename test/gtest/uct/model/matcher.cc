/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts and cancels receives, and checks each message that a receive or a callback gets. */
#include "uct/model/matcher.h"

namespace model
{

void Matcher::listen(uct_iface_params_t &params)
{
    params.field_mask |= UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB |
                         UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_ARG |
                         UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_ARG;
    params.eager_cb = on_eager;
    params.rndv_cb = on_rendezvous;
    params.eager_arg = params.rndv_arg = this;
}

void Matcher::step()
{
    Random &random = run_.random;
    if (!open_.empty() && random.one_in(5)) {
        Receive &receive = **std::next(open_.begin(), random.below(open_.size()));
        /* Forcing a receive that a message may have taken would lose that message. */
        cancel(receive, receive.tag == silent_topic && random.one_in(2));
        return;
    }
    post(random.below(silent_topic + 1));
}

bool Matcher::post(uct_tag_t topic)
{
    if (arena_.is_full())
        return false;
    uct_tag_t mask = topic_mask;
    size_t length = topic == short_topic ? short_receive_length : run_.random.below(2);
    if (topic < common_topics) {
        mask = run_.random.pick<uct_tag_t>({0, topic_mask, topic_mask & ~1});
        length = longest_payload;
    }
    Receive &receive = receives_.emplace_back(topic, mask, arena_.take(length));
    receive.on_consumed = [this, &receive] { note_match(receive); };
    receive.on_completed = [this, &receive] { note_completion(receive); };
    const ucs_status_t status = receive.post(node_);
    if (status != UCS_OK) {
        run_.require(status == UCS_ERR_EXCEEDS_LIMIT, "a receive was refused");
        receives_.pop_back();
        return false;
    }
    open_.push_back(&receive);
    run_.operations++;
    run_.count("tag receive");
    return true;
}

void Matcher::cancel(Receive &receive, bool force)
{
    open_.remove(&receive);
    receive.cancelled = true;
    receive.forced = force;
    run_.require(uct_iface_tag_recv_cancel(node_.iface, &receive, force) == UCS_OK,
                 "an open receive cannot be cancelled");
    run_.count(force ? "tag receive cancelled by force" : "tag receive cancelled");
}

void Matcher::cancel_all()
{
    while (!open_.empty())
        cancel(*open_.front(), false);
}

void Matcher::note_match(Receive &receive)
{
    run_.require(receive.consumed == 1 && receive.completed == 0 && !receive.forced,
                 "a receive matched after its end");
    receive.arrival = ++run_.arrivals;
    const auto place = std::find(open_.begin(), open_.end(), &receive);
    if (place != open_.end()) {
        receive.passed_over.assign(open_.begin(), place);
        open_.erase(place);
    }
}

Request *Matcher::sender_of(uct_tag_t tag)
{
    Request *request = find_(tag >> 32);
    const bool sent = request != nullptr && request->tagged.tag == tag;
    run_.require(sent, "a tag arrived that nobody sent");
    return sent ? request : nullptr;
}

void Matcher::check_delivery(const Receive &receive, Request &request)
{
    Ledger &ledger = *request.ledger;
    ledger.note_arrival(request, receive.arrival);
    request.matched_by_adapter = true;
    ledger.require(receive.fits(request.tagged.tag), request, "it went to a wrong receive");
    for (const Receive *earlier : receive.passed_over)
        ledger.require(!earlier->fits(request.tagged.tag), request, "it skipped an older receive");

    if (request.payload.length > receive.buffer.length) {
        ledger.require(receive.status != UCS_OK, request, "it succeeded in too short a buffer");
        request.whole = request.is_rendezvous();
        /* A DC target cannot tell where to say that it will not read the data. */
        if (on_dc() && request.is_rendezvous())
            ledger.cancel_rendezvous(request);
        run_.count("tag message truncated");
    } else if (receive.status == UCS_OK) {
        const std::string wrong = difference(receive.bytes, request.payload.bytes());
        ledger.require(wrong.empty(), request, wrong.c_str());
        ledger.require(receive.immediate == request.tagged.immediate &&
                           receive.is_request == (request.tagged.op == TagOp::rendezvous_request),
                       request, "it came with a wrong immediate, or to a wrong callback");
        request.whole = true;
        run_.count(request.is_rendezvous() ? "rendezvous matched" : "tag message matched");
    }
    ledger.lost_a_message |= !request.whole;
}

void Matcher::note_completion(Receive &receive)
{
    run_.require(receive.completed == 1 && !receive.forced, "a receive completed after its end");
    if (receive.consumed == 0) {
        run_.require(receive.cancelled && receive.status == UCS_ERR_CANCELED,
                     "a receive completed without a match or a cancel");
        return;
    }
    if (Request *request = sender_of(receive.sender_tag))
        check_delivery(receive, *request);
    /* Whatever is written beyond this, or later, stays to be found. */
    (receive.status == UCS_OK ? receive.buffer.first(receive.bytes.size()) : receive.buffer)
        .clear();
}

/* As UCP does. The adapter must not have given that receive to a later message meanwhile. */
Request *Matcher::match_in_software(uct_tag_t tag)
{
    Request *request = sender_of(tag);
    if (request != nullptr)
        request->ledger->note_arrival(*request, ++run_.arrivals);
    const auto fitting = std::find_if(open_.begin(), open_.end(),
                                      [&](const Receive *open) { return open->fits(tag); });
    if (fitting != open_.end())
        cancel(**fitting, true);
    run_.count("tag message unexpected");
    return request;
}

ucs_status_t Matcher::on_eager(void *self, void *data, size_t length, unsigned flags, uct_tag_t tag,
                               uint64_t immediate, void **context)
{
    auto *matcher = static_cast<Matcher *>(self);
    const bool first = (flags & UCT_CB_PARAM_FLAG_FIRST) != 0;
    Request *request = first ? matcher->match_in_software(tag) : matcher->sender_of(tag);
    if (first)
        *context = &matcher->parts_.emplace_back();
    std::string &bytes = *static_cast<std::string *>(*context);
    bytes.append(static_cast<char *>(data), length);
    if (request == nullptr || (flags & UCT_CB_PARAM_FLAG_MORE) != 0)
        return UCS_OK;

    const std::string wrong = difference(bytes, request->payload.bytes());
    request->ledger->require(wrong.empty(), *request, wrong.c_str());
    request->ledger->require(immediate == request->tagged.immediate &&
                                 request->tagged.op <= TagOp::eager_zcopy,
                             *request, "it came with a wrong immediate, or to a wrong callback");
    request->whole = true;
    if (!first)
        matcher->run_.count("tag message in fragments");
    return UCS_OK;
}

ucs_status_t Matcher::on_rendezvous(void *self, unsigned, uint64_t tag, const void *header,
                                    unsigned header_length, uint64_t address, size_t length,
                                    const void *packed_key)
{
    Request *request = static_cast<Matcher *>(self)->match_in_software(tag);
    if (request == nullptr)
        return UCS_OK;
    const Span &data = request->payload;
    const std::string bytes(static_cast<const char *>(header), header_length);
    const bool right =
        request->is_rendezvous()
            ? bytes == request->tagged.header && length == data.length &&
                  (length == 0 ||
                   (address == data.address() && memcmp(packed_key, &data.rkey, 4) == 0))
            : request->tagged.op == TagOp::rendezvous_request && bytes == data.bytes();
    request->ledger->require(right, *request, "its header arrived changed");
    request->whole = true;
    /* UCP would fetch the data and tell the sender, which would then do this. */
    if (request->is_rendezvous())
        request->ledger->cancel_rendezvous(*request);
    return UCS_OK;
}

bool Matcher::is_idle() const
{
    return std::none_of(receives_.begin(), receives_.end(), [](const Receive &receive) {
        return (receive.consumed != 0 || receive.cancelled) && !receive.forced &&
               receive.completed == 0;
    });
}

void Matcher::check_capacity()
{
    const size_t capacity = node_.attr.cap.tag.recv.max_outstanding;
    std::deque<TagReceive> probes;
    while (probes.size() <= capacity &&
           probes.emplace_back(silent_topic, topic_mask, Span{}).post(node_) == UCS_OK)
        continue;
    run_.require(probes.size() == capacity + 1 &&
                     uct_iface_tag_recv_cancel(node_.iface, &probes.back(), 1) != UCS_OK,
                 "the tag list has changed its size");
    probes.pop_back();
    for (TagReceive &probe : probes)
        uct_iface_tag_recv_cancel(node_.iface, &probe, 1);
}

void Matcher::audit(bool listened)
{
    for (const Receive &receive : receives_) {
        if (!listened && receive.buffer.length != 0)
            receive.buffer.clear();
    }
    receives_.clear();
    open_.clear();
    parts_.clear();
}

} // namespace model
