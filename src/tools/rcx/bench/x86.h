/* SPDX-License-Identifier: BSD-3-Clause */
/* As much decoding of x86-64 instructions as counting them needs. */
#ifndef TOOLS_RCX_BENCH_X86_H
#define TOOLS_RCX_BENCH_X86_H

#include <stdint.h>

enum x86_kind {
    X86_PLAIN,
    X86_FENCE,  /* sfence, lfence or mfence */
    X86_LOCKED, /* a locked instruction, which is a full fence too */
    X86_REP_MOVSB,
    X86_REP_OTHER,
};

enum x86_kind x86_classify(const uint8_t *code);

/* The bytes that one step of a move to memory writes; 0 for any other instruction. */
unsigned x86_store_width(const uint8_t *code);

#endif
