/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy of some bytes that ends at an unmapped page, so that reading past its length faults. */
#ifndef RCX_TEST_GUARDED_H
#define RCX_TEST_GUARDED_H

#include <string>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

class Guarded
{
public:
    explicit Guarded(const std::string &bytes = "")
        : pages_(static_cast<char *>(
              mmap(nullptr, 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)))
    {
        if (pages_ == MAP_FAILED || mprotect(pages_, page_, PROT_READ | PROT_WRITE) != 0)
            throw std::system_error(errno, std::generic_category(), "mapping a guard page");
        assign(bytes);
    }
    Guarded(const Guarded &) = delete;
    ~Guarded() { munmap(pages_, 2 * page_); }

    const Guarded &assign(const std::string &bytes)
    {
        start_ = pages_ + page_ - bytes.size();
        bytes.copy(start_, bytes.size());
        return *this;
    }

    template <typename T = char> const T *get() const
    {
        return reinterpret_cast<const T *>(start_);
    }

private:
    size_t page_ = getpagesize();
    char *pages_;
    char *start_ = nullptr;
};

#endif
