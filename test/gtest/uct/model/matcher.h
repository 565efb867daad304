/* SPDX-License-Identifier: BSD-3-Clause */
/* The tag receives of one interface, checked against a plain list that the earliest wins in. */
#ifndef RCX_TEST_MODEL_MATCHER_H
#define RCX_TEST_MODEL_MATCHER_H

#include "uct/model/arena.h"
#include "uct/model/ledger.h"

namespace model
{

/* The low bits of a tag. Above them lies the label of its request. */
enum Topic : uct_tag_t {
    common_topics = 3, /* the number of those below */
    short_topic = 3,   /* its receives may be too short; an eager message would be fatal */
    silent_topic = 4,  /* which nobody sends */
    topic_mask = 0xff,
};
constexpr size_t short_receive_length = 256;

constexpr uct_tag_t tag_of(uint32_t label, uct_tag_t topic)
{
    return uct_tag_t{label} << 32 | topic;
}

class Matcher
{
public:
    using Finder = std::function<Request *(uint32_t label)>;

    Matcher(Run &run, Node &node, Arena &arena, Finder find)
        : run_(run), node_(node), arena_(arena), find_(std::move(find))
    {
    }

    void listen(uct_iface_params_t &params);

    /* Posts or cancels a receive. */
    void step();
    /* False if the list is full. */
    bool post(uct_tag_t topic);
    void cancel_all();
    /* Whether every receive that is matched or cancelled has ended. */
    bool is_idle() const;
    /* At rest, the adapter's list must have lost no entry. */
    void check_capacity();
    void audit(bool listened);

private:
    struct Receive : TagReceive {
        using TagReceive::TagReceive;
        bool fits(uct_tag_t sent) const { return ((sent ^ tag) & mask) == 0; }

        bool cancelled = false, forced = false;
        uint64_t arrival = 0;
        std::vector<const Receive *> passed_over; /* those that were ahead of it as it matched */
    };

    void cancel(Receive &receive, bool force);
    void note_match(Receive &receive);
    void note_completion(Receive &receive);
    void check_delivery(const Receive &receive, Request &request);
    Request *sender_of(uct_tag_t tag);
    Request *match_in_software(uct_tag_t tag);
    static ucs_status_t on_eager(void *self, void *data, size_t length, unsigned flags,
                                 uct_tag_t tag, uint64_t immediate, void **context);
    static ucs_status_t on_rendezvous(void *self, unsigned flags, uint64_t tag, const void *header,
                                      unsigned header_length, uint64_t address, size_t length,
                                      const void *packed_key);

    Run &run_;
    Node &node_;
    Arena &arena_;
    Finder find_;
    std::deque<Receive> receives_;
    std::list<Receive *> open_;     /* neither matched nor cancelled, in the order of posting */
    std::deque<std::string> parts_; /* unexpected messages, as their fragments come */
};

} // namespace model

#endif
