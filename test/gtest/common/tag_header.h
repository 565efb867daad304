/* SPDX-License-Identifier: BSD-3-Clause */
/* The headers of tag offload, as bytes on the wire. */
#ifndef RCX_TEST_TAG_HEADER_H
#define RCX_TEST_TAG_HEADER_H

#include "common/memory.h"

enum Opcode : uint8_t {
    rendezvous = 1,
    finish = 2,
    eager = 3,
};

template <typename T> std::string bytes_of(T value)
{
    return {reinterpret_cast<const char *>(&value), sizeof(value)};
}

/* Neither the context nor the tag is swapped. */
inline std::string tag_header(uint8_t opcode, uint32_t context, uct_tag_t tag)
{
    return bytes_of(opcode) + std::string(3, '\0') + bytes_of(context) + bytes_of(tag);
}

inline std::string rendezvous_header(const Span &buffer)
{
    return bytes_of(htobe64(buffer.address())) + bytes_of(htobe32(buffer.rkey)) +
           bytes_of(htobe32(buffer.length));
}

#endif
