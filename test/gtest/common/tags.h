/* SPDX-License-Identifier: BSD-3-Clause */
/* The fixture of the tag-offload tests, which puts unexpected messages together. */
#ifndef RCX_TEST_TAGS_H
#define RCX_TEST_TAGS_H

#include "common/fixture.h"
#include "common/tag_operation.h"

struct Unexpected {
    uct_tag_t tag = 0;
    uint64_t immediate = 0;
    std::string bytes = {}; /* the data, or the header of a rendezvous */
    unsigned fragments = 0;
    bool is_rendezvous = false;
    Span remote = {}; /* the sender's buffer, if the rendezvous names one */
};

/* The single-packet receive queue, and the multi-packet ones. */
const std::vector<Variant> &tag_queues();

bool tags_are_matched();

class TagFixture : public Fixture
{
protected:
    void TearDown() override;

    NodeOptions with_tags(const Settings &settings = {});
    /* Opens the pair, and fails the test unless it matches tags. */
    void open_tag_pair(const Settings &settings = {});

    /* Returns the handle of a rendezvous. */
    static void *send(uct_ep_h endpoint, const TagSend &message, Caller caller = Caller());
    /* Posts a receive into a new part of `target`, and waits until the adapter has it. */
    TagReceive &expect(uct_tag_t tag, size_t length, uct_tag_t mask = UINT64_MAX);
    void await_unexpected(size_t count, Caller caller = Caller());
    size_t max_length(TagOp op) const;

    std::vector<Unexpected> unexpected;
    /* Sees an unexpected message as soon as its first fragment comes. */
    std::function<void(Unexpected &)> on_unexpected;
    bool keep_descriptors = false;
    void release_descriptors();

private:
    static ucs_status_t on_eager(void *self, void *data, size_t length, unsigned flags,
                                 uct_tag_t tag, uint64_t immediate, void **context);
    static ucs_status_t on_rendezvous(void *self, unsigned flags, uint64_t tag, const void *header,
                                      unsigned header_length, uint64_t address, size_t length,
                                      const void *packed_key);
    ucs_status_t keep(const void *data, size_t length, unsigned flags);

    static constexpr size_t headroom = 24;
    std::vector<std::pair<Span, std::string>> kept_;
    size_t target_used_ = 0;
};

#endif
