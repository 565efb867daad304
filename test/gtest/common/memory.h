/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory, and the bytes that the tests fill it with. */
#ifndef RCX_TEST_MEMORY_H
#define RCX_TEST_MEMORY_H

#include <uct/api/uct.h>

#include <string>

/* A stretch of registered memory, with the keys for local and for remote access. */
struct Span {
    uint8_t *data = nullptr;
    size_t length = 0;
    uct_mem_h memh = UCT_MEM_HANDLE_NULL;
    uct_rkey_t rkey = 0;

    Span sub(size_t offset, size_t count) const { return {data + offset, count, memh, rkey}; }
    Span first(size_t count) const { return sub(0, count); }
    uint64_t address() const { return reinterpret_cast<uintptr_t>(data); }
    uct_iov_t iov() const { return {data, length, memh, 0, 1}; }
    std::string bytes() const { return {reinterpret_cast<const char *>(data), length}; }
    template <typename T> T &as() const { return *reinterpret_cast<T *>(data); }

    /* Fills it with bytes that are never zero, and differ from one call to the next. */
    const Span &randomize() const;
    void clear() const;
    bool is_clear() const;
};

/* Empty if the two are equal; else says where they first differ. */
std::string difference(const std::string &actual, const std::string &expected);
std::string difference(const Span &actual, const Span &expected);

#endif
