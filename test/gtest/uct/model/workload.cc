/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses each request's kind, length and place. */
#include "uct/model/workload.h"

#include "common/shape.h"

namespace model
{

Span Workload::bytes_of(const Host &host, size_t length)
{
    const Span &source = host.domain.source;
    return source.sub(random_.below(source.length - length), length);
}

Request &Workload::transfer(Op op, size_t longest)
{
    const size_t length = random_length(random_, limits(near_.node.attr, op), longest);
    Request &request = ledger_.add();
    request.payload = bytes_of(is_get(op) ? far_ : near_, length);
    if (!is_am(op))
        request.landing = (is_get(op) ? near_ : far_).arena.take(length);
    request.transfer = is_get(op) ? Transfer{op, request.landing, request.payload}
                                  : Transfer{op, request.payload, request.landing};
    request.transfer.id = ledger_.id;
    request.has_completion = takes_completion(op) && !random_.one_in(4);
    return request;
}

Request &Workload::any_transfer()
{
    const Op op = random_.pick(all_ops());
    Request &request = transfer(op, longest_payload);
    split_at_random(random_, near_.node.attr, request.transfer);
    return request;
}

Request &Workload::put(bool fenced)
{
    Request &request =
        transfer(random_.pick<Op>({Op::put_short, Op::put_bcopy, Op::put_zcopy}), longest_payload);
    request.fenced = fenced;
    return request;
}

Request &Workload::put_with_a_wrong_key()
{
    Request &request = ledger_.add();
    request.transfer = {Op::put_short, bytes_of(near_, 8), far_.arena.take(8)};
    request.transfer.remote.rkey = 0xbad;
    request.must_fail = true;
    return request;
}

Request &Workload::notifying_put()
{
    Request &request = random_.one_in(2) ? transfer(Op::put_short, RCX_PUT_NOTIFY_MAX_SHORT)
                                         : transfer(Op::put_zcopy, longest_payload);
    request.kind = Kind::notifying_put;
    return request;
}

Request &Workload::atomic()
{
    if (ledger_.words.data == nullptr)
        ledger_.words = far_.arena.take(2 * sizeof(uint64_t), sizeof(uint64_t));
    Request &request = ledger_.add();
    Atomic &atomic = request.atomic;
    do
        atomic = random_.pick(all_atomics());
    while (!supports(near_.node.attr, atomic));
    atomic.operand = random_.next();
    atomic.compare = random_.one_in(2) ? ledger_.expected_word(atomic.width) : random_.next();
    atomic.remote = ledger_.word(atomic.width);
    request.kind = Kind::atomic;
    request.has_completion = atomic.fetches;
    return request;
}

Request &Workload::tagged(TagOp op, uct_tag_t topic, size_t length)
{
    Request &request = ledger_.add();
    request.kind = Kind::tagged;
    request.payload = bytes_of(near_, length);
    request.tagged = {op, tag_of(request.label, topic), request.payload};
    if (op == TagOp::eager_bcopy || op == TagOp::eager_zcopy)
        request.tagged.immediate = random_.pick<uint64_t>({0, 1, 1ULL << 32, random_.next()});
    if (op == TagOp::rendezvous)
        request.tagged.header =
            bytes_of(near_, random_.between(0, near_.node.attr.cap.tag.rndv.max_hdr)).bytes();
    request.has_completion =
        op == TagOp::rendezvous || (op == TagOp::eager_zcopy && !random_.one_in(4));
    return request;
}

Request &Workload::any_tagged()
{
    const auto op = static_cast<TagOp>(random_.below(5));
    const Limits range = {0, length_limit(near_.node.attr, op), 1};
    const bool may_be_cut = op == TagOp::rendezvous && random_.one_in(3);
    const uct_tag_t topic = may_be_cut ? short_topic : random_.below(common_topics);
    if (run_.receives_first && far_.is_open() && !far_.matcher.post(topic))
        return any_transfer();
    /* Long ones are those that come in fragments, or are truncated. */
    const size_t length = random_.one_in(6)
                              ? random_.between(0, std::min(range.max_length, longest_payload))
                              : random_length(random_, range, longest_payload);
    return tagged(op, topic, length);
}

Request &Workload::eager_too_long_for_its_topic()
{
    return tagged(TagOp::eager_zcopy, short_topic,
                  random_.between(short_receive_length + 1, longest_payload));
}

Request &Workload::check()
{
    Request &request = ledger_.add();
    request.kind = Kind::check;
    request.has_completion = true;
    return request;
}

Request &Workload::flush(unsigned flags)
{
    Request &request = ledger_.add();
    request.kind = Kind::flush;
    request.flush_flags = flags;
    request.has_completion = true;
    return request;
}

Request &Workload::any()
{
    const size_t roll = random_.below(100);
    if (roll < 2) {
        const bool remote = ucx_at_least(14) && random_.one_in(3);
        Request &request = roll == 0 ? check() : flush(remote ? v2::flush_flag_remote : 0);
        request.has_completion = !random_.one_in(4);
        return request;
    }
    if (roll < 5)
        return put(true);
    if (roll < 14)
        return atomic();
    if (roll < 22 && !on_dc())
        return notifying_put();
    return roll < 52 && near_.has_tags() ? any_tagged() : any_transfer();
}

} // namespace model
