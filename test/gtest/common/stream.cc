/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses a stream's operations, and holds what they did against what they should have done. */
#include "common/stream.h"

#include "common/shape.h"

#include <algorithm>
#include <cstring>

namespace
{

constexpr size_t source_length = 64 << 10;
constexpr size_t arena_length = 256 << 10;
constexpr size_t longest_transfer = 20000;
constexpr size_t max_gap = 16;
constexpr size_t max_round = 3000;

size_t word_index(size_t width)
{
    return width / sizeof(uint64_t);
}

} // namespace

Stream::Stream(Endpoint &endpoint, uint8_t id, uint64_t seed)
    : endpoint_(&endpoint), id_(id), random_(seed)
{
    Node &near = *endpoint.node, &far = *endpoint.peer->node;
    near_source_ = near.allocate(source_length).randomize();
    far_source_ = far.allocate(source_length).randomize();
    near_arena_ = near.allocate(arena_length);
    far_arena_ = far.allocate(arena_length);
    words_ = far.allocate(sizeof(model_));
    for (const Atomic &atomic : all_atomics()) {
        if (supports(near.attr, atomic))
            atomics.push_back(atomic);
    }
    far.handlers[id] = [this](void *data, size_t length, unsigned) {
        receive(data, length);
        return UCS_OK;
    };
}

void Stream::receive(void *data, size_t length)
{
    std::string wrong = "it was never sent, or came twice";
    if (!undelivered_.empty()) {
        wrong = difference({static_cast<uint8_t *>(data), length}, undelivered_.front());
        undelivered_.pop_front();
    }
    if (wrong_message_.empty() && !wrong.empty())
        wrong_message_ = "message " + std::to_string(messages - undelivered_.size()) + ": " + wrong;
}

ucs_status_t Stream::post_transfer(Record &record)
{
    const Op op = random_.pick(ops);
    const uct_iface_attr_t &attr = endpoint_->node->attr;
    const size_t length = random_length(random_, limits(attr, op), longest_transfer);
    const bool gets = is_get(op);
    const size_t gap = random_.between(1, max_gap);
    size_t &used = gets ? near_used_ : far_used_;
    const Span source =
        (gets ? far_source_ : near_source_).sub(random_.below(source_length - length), length);
    const Span landing = (gets ? near_arena_ : far_arena_).sub(used + gap, length);

    Transfer transfer = {op, gets ? landing : source, gets ? source : landing};
    transfer.id = id_;
    if (takes_completion(op) && !random_.one_in(4))
        transfer.completion = &record.completion;
    split_at_random(random_, attr, transfer);

    ucs_status_t status = try_post(*endpoint_, transfer);
    if (UCS_STATUS_IS_ERR(status))
        return status;
    record.awaited = transfer.completion != nullptr && status == UCS_INPROGRESS;
    if (is_am(op)) {
        undelivered_.push_back(source);
        messages++;
    } else {
        record.landing = landing;
        record.expected = source;
        record.lands_here = gets;
        used += gap + length;
    }
    return status;
}

ucs_status_t Stream::post_atomic(Record &record)
{
    Atomic atomic = random_.pick(atomics);
    uint64_t &word = model_[word_index(atomic.width)];
    atomic.operand = random_.next();
    atomic.compare = random_.one_in(2) ? word : random_.next();
    atomic.remote = words_.sub(word_index(atomic.width) * sizeof(word), atomic.width);
    atomic.result = &record.fetched;
    atomic.completion = &record.completion;

    ucs_status_t status = try_post(*endpoint_, atomic);
    if (UCS_STATUS_IS_ERR(status))
        return status;
    record.fetches = atomic.fetches;
    record.awaited = atomic.fetches && status == UCS_INPROGRESS;
    record.width = atomic.width;
    record.word_before = word;
    word = atomic.apply(word);
    return status;
}

bool Stream::try_step()
{
    if (!endpoint_->errors.empty())
        return false;
    /* A refused operation is drawn again, so that timing does not change the stream. */
    const Random before = random_;
    Record &record = records_.emplace_back();
    const bool atomic = !atomics.empty() && random_.one_in(10);
    ucs_status_t status = atomic ? post_atomic(record) : post_transfer(record);
    if (status == UCS_ERR_NO_RESOURCE) {
        records_.pop_back();
        random_ = before;
        return false;
    }
    if (UCS_STATUS_IS_ERR(status))
        give_up("operation " + std::to_string(posted) + ": " + ucs_status_string(status));
    record.messages_so_far = messages;
    posted++;
    if (random_.one_in(100))
        require_ok(uct_ep_fence(*endpoint_, 0));
    return true;
}

bool Stream::round_is_full() const
{
    return records_.size() >= max_round ||
           std::max(near_used_, far_used_) + max_gap + longest_transfer > arena_length;
}

/* A connection executes in order, so a success vouches for all that was posted before it. */
size_t Stream::count_confirmed() const
{
    size_t confirmed = 0;
    for (size_t i = 0; i < records_.size(); i++) {
        if (records_[i].awaited && records_[i].completion.status == UCS_OK)
            confirmed = i + 1;
    }
    return confirmed;
}

void Stream::check_records(size_t confirmed)
{
    size_t index = 0;
    for (const Record &record : records_) {
        const bool executed = index < confirmed;
        /* A get's data reach the user with its completion, which may have been cancelled. */
        const bool reported = record.awaited ? record.completion.status == UCS_OK
                                             : confirmed == records_.size() || !record.lands_here;
        std::string wrong;
        if (record.completion.calls != (record.awaited ? 1 : 0) || record.completion.count < 0)
            wrong = "it was not completed exactly once";
        else if (endpoint_->errors.empty() && record.completion.status != UCS_OK)
            wrong = ucs_status_string(record.completion.status);
        else if (executed && reported && record.fetches && record.fetched != record.word_before)
            wrong = "it fetched " + std::to_string(record.fetched) + " instead of " +
                    std::to_string(record.word_before);
        else if (executed && reported)
            wrong = difference(record.landing, record.expected);
        if (!wrong.empty())
            give_up("operation " + std::to_string(posted - records_.size() + index) + ": " + wrong);
        if (record.landing.length != 0)
            record.landing.clear();
        index++;
    }
    if (!near_arena_.is_clear() || !far_arena_.is_clear())
        give_up("bytes were written outside every operation's range");
}

/* The word must be as the confirmed atomics and some first few of the others left it. */
void Stream::check_word(size_t width, size_t confirmed)
{
    const size_t index = word_index(width);
    const uint64_t actual = (&words_.as<uint64_t>())[index];
    bool possible = actual == model_[index];
    for (size_t i = confirmed; i < records_.size(); i++)
        possible |= records_[i].width == width && records_[i].word_before == actual;
    if (!possible)
        give_up("the " + std::to_string(width) + "-byte atomics left a wrong value");
    model_[index] = actual;
}

void Stream::finish_round()
{
    auto failed = [&] { return !endpoint_->errors.empty(); };
    /* Stock answers UCS_ERR_NO_RESOURCE for good once an endpoint without credit has failed. */
    Record &marker = records_.emplace_back();
    ucs_status_t status = retry([&] {
        return failed() ? UCS_ERR_CANCELED : uct_ep_flush(*endpoint_, 0, &marker.completion);
    });
    marker.awaited = status == UCS_INPROGRESS;
    marker.messages_so_far = messages;
    if (marker.awaited)
        status = marker.completion.wait();
    if (status != UCS_OK) {
        progress_until(failed);
        flush(*endpoint_, UCT_FLUSH_FLAG_CANCEL);
        progress_until_quiet();
    }

    const size_t confirmed = status == UCS_OK ? records_.size() : count_confirmed();
    const size_t may_be_lost =
        confirmed == 0 ? undelivered_.size() : messages - records_[confirmed - 1].messages_so_far;
    progress_until([&] { return undelivered_.size() <= may_be_lost; });
    if (!wrong_message_.empty())
        give_up(wrong_message_);
    check_records(confirmed);
    check_word(sizeof(uint32_t), confirmed);
    check_word(sizeof(uint64_t), confirmed);
    records_.clear();
    near_used_ = far_used_ = 0;
}

void Stream::run(size_t operations)
{
    run_together({this}, operations);
}

void run_together(const std::vector<Stream *> &streams, size_t operations)
{
    std::vector<size_t> left(streams.size(), operations);
    auto step_each = [&] {
        bool moved = false;
        for (size_t i = 0; i < streams.size(); i++) {
            Stream &stream = *streams[i];
            if (!stream.endpoint().errors.empty())
                require_ok(stream.endpoint().errors.front());
            if (stream.round_is_full())
                stream.finish_round();
            if (left[i] != 0 && stream.try_step()) {
                left[i]--;
                moved = true;
            }
        }
        return moved;
    };
    /* Progress comes now and then, so that rings are met both full and half empty. */
    Random random(operations);
    while (*std::max_element(left.begin(), left.end()) != 0) {
        progress_until(step_each);
        if (random.one_in(40))
            progress();
    }
    for (Stream *stream : streams) {
        stream->finish_round();
        if (!stream->endpoint().errors.empty())
            require_ok(stream->endpoint().errors.front());
    }
}
