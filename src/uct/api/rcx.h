/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Extensions of the UCT API that rcx offers. Link with `pkg-config --libs rcx`.
 *
 * Each call takes an ordinary UCT endpoint or interface, follows its worker's threading rules, and
 * returns UCS_ERR_UNSUPPORTED if another transport made it.
 */
#ifndef RCX_API_RCX_H
#define RCX_API_RCX_H

#include <stddef.h>
#include <stdint.h>
#include <uct/api/uct.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Opens a batch: requests posted on `ep` with the ordinary UCT calls are held back until
 * rcx_batch_complete or rcx_batch_abort.
 *
 * While it is open:
 * - A post that returns UCS_ERR_NO_RESOURCE (a full ring, no credits) is left out and does not
 *   fail the batch. Any other error fails it.
 * - Progress delivers messages and completes earlier requests, but sends nothing on `ep`.
 * - A flush of `ep` or its interface, and uct_ep_check, return UCS_ERR_BUSY. A flush with
 *   UCT_FLUSH_FLAG_CANCEL, and uct_ep_destroy, drop the batch's requests first.
 *
 * Returns UCS_ERR_BUSY if a batch is open or the pending queue is being run, UCS_ERR_NO_RESOURCE
 * if requests are pending, and the endpoint's error if it is not connected or has failed.
 */
ucs_status_t rcx_batch_start(uct_ep_h ep);

/*
 * Closes the batch and sends its requests with one doorbell. If the batch has failed, aborts it
 * and returns the first error. Returns UCS_ERR_NO_ELEM if no batch is open.
 */
ucs_status_t rcx_batch_complete(uct_ep_h ep);

/*
 * Closes the batch as if its requests had never been posted: the peer sees nothing and their
 * completions are never invoked. Returns UCS_ERR_NO_ELEM if no batch is open.
 */
ucs_status_t rcx_batch_abort(uct_ep_h ep);

/* Called from progress once the `length` bytes of a notifying put have landed. It may send. */
typedef void (*rcx_notify_handler_t)(void *arg, uct_ep_h ep, uint32_t immediate, size_t length);

/*
 * Sets the handler of notifying puts that reach `iface`; NULL removes it. The handler gets the
 * local endpoint on which the put arrived, or NULL if that has been destroyed; on XRC, always
 * NULL.
 */
ucs_status_t rcx_iface_set_notify_handler(uct_iface_h iface, rcx_notify_handler_t handler,
                                          void *arg);

/* The longest payload of rcx_put_notify_short. */
#define RCX_PUT_NOTIFY_MAX_SHORT 220

/*
 * Like uct_ep_put_short and uct_ep_put_zcopy, but the target's notify handler then gets
 * `immediate`. Each costs one flow-control credit, as an active message does.
 *
 * The target must run rcx. Where its address shows that it does not, these calls return
 * UCS_ERR_UNSUPPORTED; with tag offload on, the address cannot always show it.
 */
ucs_status_t rcx_put_notify_short(uct_ep_h ep, const void *buffer, unsigned length,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate);
ucs_status_t rcx_put_notify_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate,
                                  uct_completion_t *comp);

/* A scatter-gather list. Element i is `lengths[i]` bytes at `buffers[i]` and `remote_addrs[i]`. */
typedef struct {
    void *const *buffers;
    const size_t *lengths;
    const uct_mem_h *memhs;
    const uint64_t *remote_addrs;
    const uct_rkey_t *rkeys;
    size_t count;
} rcx_sgl_t;

/* The most elements in a list; 0 if another transport made `iface`. */
size_t rcx_iface_max_sgl_count(uct_iface_h iface);

/*
 * Like uct_ep_put_zcopy and uct_ep_get_zcopy for each element, within their limits of length, but
 * with one doorbell and one completion. Either all elements are posted or none. Empty ones are
 * skipped, and a list with no other returns UCS_OK. The arrays may be reused at once.
 */
ucs_status_t rcx_put_sgl_zcopy(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp);
ucs_status_t rcx_get_sgl_zcopy(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp);

/*
 * A window lends a range of registered memory to the peer of one RC endpoint, under a key that can
 * be revoked without a system call. It belongs to an interface, and can be bound again and again.
 * Making one returns UCS_ERR_UNSUPPORTED on DC and XRC, with tag offload, and on an adapter that
 * has none. Destroying one revokes its key; it returns UCS_ERR_BUSY while a request uses it.
 */
typedef struct rcx_window *rcx_window_h;

ucs_status_t rcx_window_create(uct_iface_h iface, rcx_window_h *window);
ucs_status_t rcx_window_destroy(rcx_window_h window);

enum rcx_window_rights {
    RCX_WINDOW_GET = 1 << 0,
    RCX_WINDOW_PUT = 1 << 1,
    RCX_WINDOW_ATOMIC = 1 << 2
};

#define RCX_WINDOW_MAX_LENGTH ((size_t)1 << 31)

typedef struct {
    void *address;
    size_t length;
    uct_mem_h memh;  /* which must hold the range */
    unsigned rights; /* of enum rcx_window_rights */
} rcx_binding_t;

/*
 * Post a request, as a zero-copy put does, and return UCS_INPROGRESS; `comp` may be NULL. Whatever
 * is posted on `ep` afterwards comes after it. A bind revokes the window's earlier key, and gives
 * the new one at once: a plain number, which the peer uses as it is, with no unpacking.
 */
ucs_status_t rcx_window_bind(uct_ep_h ep, rcx_window_h window, const rcx_binding_t *binding,
                             uct_rkey_t *rkey, uct_completion_t *comp);
ucs_status_t rcx_window_invalidate(uct_ep_h ep, rcx_window_h window, uct_completion_t *comp);

/* The longest payload of rcx_am_short_invalidate. */
#define RCX_AM_INVALIDATE_MAX_SHORT 224

/*
 * Like uct_ep_am_short, but it also revokes the key of one of the peer's windows: after the earlier
 * requests of `ep`, and before the peer's handler runs. The peer must run rcx.
 */
ucs_status_t rcx_am_short_invalidate(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                                     unsigned length, uct_rkey_t rkey);

/* For a handler: the key that its message has revoked, or UCS_ERR_NO_ELEM if there is none. */
ucs_status_t rcx_iface_revoked_key(uct_iface_h iface, uct_rkey_t *rkey);

/*
 * Reads a counter of `iface` by the name under which it is logged at close, such as "posted" or
 * "tag_expected". Returns UCS_ERR_NO_ELEM for an unknown name or one that is not being counted.
 */
ucs_status_t rcx_iface_counter(uct_iface_h iface, const char *name, uint64_t *value);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
