/* SPDX-License-Identifier: BSD-3-Clause */
/* The loop that writes a list's WQEs. With AVX2 it takes four elements at a time. */
#include "uct/abi/keys.h"
#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/list.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* `body` is the index of the first segment after the prefix. */
RCX_INLINE bool write_one(rcx_wqe_t *wqe, __be32 qpn_word, uint64_t position,
                          const rcx_list_run_t *run, size_t i, size_t body)
{
    const rcx_sgl_t *list = run->list;
    size_t length = list->lengths[i];

    if (rcx_unlikely(length - run->shortest > run->longest - run->shortest))
        return false;
    rcx_wqe_set_ctrl(wqe, qpn_word, position, body + 3, (rcx_ctrl_t){.opcode = run->opcode});
    if (body != 0)
        wqe->body[0] = *run->prefix;
    rcx_segment_set_remote(&wqe->body[body], list->remote_addrs[i], (uint32_t)list->rkeys[i]);
    rcx_segment_set_pointer(&wqe->body[body + 1],
                            rcx_dma((uintptr_t)list->buffers[i], rcx_key_of(list->memhs[i])),
                            length);
    return true;
}

#ifdef __AVX2__
RCX_INLINE __m256i load_four(const void *array, size_t i)
{
    return _mm256_loadu_si256((const __m256i *)((const uint64_t *)array + i));
}

/* The halves of `pair` go into the same segment of two WQEs that are two apart. */
RCX_INLINE void store_pair(rcx_bb_t *first, size_t segment, __m256i pair)
{
    _mm_store_si128((__m128i *)first + segment, _mm256_castsi256_si128(pair));
    _mm_store_si128((__m128i *)(first + 2) + segment, _mm256_extracti128_si256(pair, 1));
}

/* Returns how many it wrote, or SIZE_MAX if a length is out of range. */
RCX_INLINE size_t write_in_fours(rcx_bb_t *bbs, __be32 qpn_word, uint64_t position,
                                 const rcx_list_run_t *run, size_t body)
{
    /* Each makes a segment of two 64-bit fields in host order; -1 gives a zero. */
#define BOTH_HALVES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
    const __m256i to_ctrl = BOTH_HALVES(-1, 1, 0, 4, 8, 9, 10, 5, -1, -1, -1, -1, -1, -1, -1, -1);
    const __m256i to_remote = BOTH_HALVES(7, 6, 5, 4, 3, 2, 1, 0, 11, 10, 9, 8, -1, -1, -1, -1);
    const __m256i to_pointer = BOTH_HALVES(3, 2, 1, 0, 7, 6, 5, 4, 15, 14, 13, 12, 11, 10, 9, 8);
#undef BOTH_HALVES
    const rcx_sgl_t list = *run->list;
    const __m128i prefix = body != 0 ? _mm_loadu_si128((const __m128i *)run->prefix) : (__m128i){0};
    const __m256i shortest = _mm256_set1_epi64x(run->shortest);
    const __m256i longest = _mm256_set1_epi64x(run->longest);
    const __m256i one_on = _mm256_setr_epi32(1, 0, 0, 0, 1, 0, 0, 0);
    const __m256i three_on = _mm256_setr_epi32(3, 0, 0, 0, 3, 0, 0, 0);
    const int form = (int)(run->opcode | (body + 3) << 8);
    __m256i ctrl = _mm256_setr_epi32((int)position, form, (int)qpn_word, 0, (int)(position + 2),
                                     form, (int)qpn_word, 0);
    size_t end = run->first + run->count / 4 * 4;

    for (size_t i = run->first; i != end; i += 4, bbs += 4) {
        __m256i lengths = load_four(list.lengths, i);
        __m256d signs =
            (__m256d)(_mm256_sub_epi64(lengths, shortest) | _mm256_sub_epi64(longest, lengths));

        if (rcx_unlikely(!_mm256_testz_pd(signs, signs)))
            return SIZE_MAX;

        __m256i buffers = load_four(list.buffers, i);
        __m256i addresses = load_four(list.remote_addrs, i);
        __m256i rkeys = load_four(list.rkeys, i);
        /* The key is what a memory handle starts with. */
        __m256i keys =
            _mm256_cvtepu32_epi64(_mm256_i64gather_epi32(NULL, load_four(list.memhs, i), 1));
        __m256i sized = _mm256_or_si256(lengths, _mm256_slli_epi64(keys, 32));

        store_pair(bbs, 0, _mm256_shuffle_epi8(ctrl, to_ctrl));
        ctrl = _mm256_add_epi32(ctrl, one_on);
        store_pair(bbs + 1, 0, _mm256_shuffle_epi8(ctrl, to_ctrl));
        ctrl = _mm256_add_epi32(ctrl, three_on);
#pragma GCC unroll 4
        for (size_t j = 0; j < 4 * body; j++)
            _mm_store_si128((__m128i *)(bbs + j) + 1, prefix);
        store_pair(bbs, body + 1,
                   _mm256_shuffle_epi8(_mm256_unpacklo_epi64(addresses, rkeys), to_remote));
        store_pair(bbs + 1, body + 1,
                   _mm256_shuffle_epi8(_mm256_unpackhi_epi64(addresses, rkeys), to_remote));
        store_pair(bbs, body + 2,
                   _mm256_shuffle_epi8(_mm256_unpacklo_epi64(sized, buffers), to_pointer));
        store_pair(bbs + 1, body + 2,
                   _mm256_shuffle_epi8(_mm256_unpackhi_epi64(sized, buffers), to_pointer));
    }
    return end - run->first;
}
#endif

RCX_INLINE bool write_run(const rcx_txwq_t *txwq, uint64_t position, const rcx_list_run_t *run,
                          size_t body)
{
    rcx_bb_t *bbs = (rcx_bb_t *)rcx_txwq_at(txwq, position);
    size_t done = 0;

#ifdef __AVX2__
    done = write_in_fours(bbs, txwq->qpn_word, position, run, body);
#endif
    for (; done < run->count; done++) {
        if (!write_one((rcx_wqe_t *)&bbs[done], txwq->qpn_word, position + done, run,
                       run->first + done, body))
            return false;
    }
    return done == run->count;
}

bool RCX_FOR_WIDTH(rcx_write_list)(const rcx_txwq_t *txwq, uint64_t position,
                                   const rcx_list_run_t *run)
{
    return run->prefix == NULL ? write_run(txwq, position, run, 0)
                               : write_run(txwq, position, run, 1);
}
