/* SPDX-License-Identifier: BSD-3-Clause */
/* Each of UCT's operations behind one description, so that a test can range over them. */
#ifndef RCX_TEST_OPERATION_H
#define RCX_TEST_OPERATION_H

#include "common/memory.h"
#include "common/wait.h"

#include <vector>

/* Counts its calls, so that a second one shows. */
struct Completion : uct_completion_t {
    explicit Completion(int operations = 1);
    Completion(const Completion &) = delete;

    /* Progresses until it is called, and returns its status. */
    ucs_status_t wait(Caller caller = Caller());
    bool called_once() const { return calls == 1 && count == 0; }

    unsigned calls = 0;
    std::function<void()> then;
};

enum class Op {
    am_short,
    am_short_iov,
    am_bcopy,
    am_zcopy,
    put_short,
    put_bcopy,
    put_zcopy,
    get_bcopy,
    get_zcopy,
};

const std::vector<Op> &all_ops();
void PrintTo(Op op, std::ostream *out);
bool is_am(Op op);
bool is_get(Op op);
bool is_zcopy(Op op);
bool takes_completion(Op op);

/* What an interface advertises. Lengths count the whole message, its header too. */
struct Limits {
    size_t min_length;
    size_t max_length;
    size_t max_iov; /* 0 if the operation takes none */
};
Limits limits(const uct_iface_attr_t &attr, Op op);

struct Transfer {
    Op op;
    Span local; /* am_short takes the first 8 bytes as its header */
    Span remote = {};
    Completion *completion = nullptr;
    uint8_t id = 0;
    size_t header_length = 0;        /* the part of `local` that am_zcopy takes as its header */
    std::vector<size_t> pieces = {}; /* the lengths of the iovs; by default there is one */
};

/* One call. The length that a bcopy operation returns is checked and turned into UCS_OK. */
ucs_status_t try_post(uct_ep_h ep, const Transfer &transfer);

struct Atomic {
    uct_atomic_op_t op;
    size_t width; /* in bytes */
    bool fetches;
    uint64_t operand = 0;
    uint64_t compare = 0;
    Span remote = {};
    void *result = nullptr;
    Completion *completion = nullptr;

    uint64_t mask() const { return width == 8 ? UINT64_MAX : UINT32_MAX; }
    /* What it leaves in a word that held `before`. */
    uint64_t apply(uint64_t before) const;
};

const std::vector<Atomic> &all_atomics();
void PrintTo(const Atomic &atomic, std::ostream *out);
bool supports(const uct_iface_attr_t &attr, const Atomic &atomic);
ucs_status_t try_post(uct_ep_h ep, const Atomic &atomic);

/* These wait for resources, and give up on an error. */
void post(uct_ep_h ep, const Transfer &transfer, Caller caller = Caller());
void post(uct_ep_h ep, const Atomic &atomic, Caller caller = Caller());

/* Posts, without progress, until the endpoint is out of resources. Returns how many it took. */
size_t fill(uct_ep_h ep, const Transfer &transfer, Caller caller = Caller());

/* For rcx, which keeps a few WQEBBs from requests: leaves no room even for a grant. */
void fill_to_the_brim(uct_ep_h ep, const Transfer &transfer, Caller caller = Caller());

/* Waits for a flush to finish, and returns how it did. */
ucs_status_t flush(uct_ep_h ep, unsigned flags = UCT_FLUSH_FLAG_LOCAL, Caller caller = Caller());

/* A pack callback whose argument is a Span. */
size_t pack_span(void *destination, void *span);

#endif
