/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of making an object that verbs and DEVX have in common. */
#ifndef SIM_UVERBS_RESOURCES_H
#define SIM_UVERBS_RESOURCES_H

#include "sim/nic/identity.h"
#include "sim/uverbs/context.h"

#define MAX_DYNAMIC_REGISTERS 1024

/* Pin a ring and a doorbell record that a verbs command names by address. Return 0 or an errno. */
int resource_pin_ring(struct object *object, uint64_t ring, size_t size);
int resource_pin_dbrec(struct object *object, uint64_t dbrec);

/* Gives a key the access flags of a verbs command. Returns 0 or an errno. */
int resource_set_access(struct mkey *mkey, uint64_t flags);

void resource_start_srq(struct object *object);

/* Each returns 0 or an errno, and on success leaves the object knowing how to stop. */
int resource_start_mkey(struct object *object, uint8_t low_byte);
void resource_stop_mkey(struct object *object);
int resource_start_cq(struct object *object);
int resource_start_qp(struct object *object);
int resource_start_uar(struct object *object, uint64_t page, bool has_blueflame);

/* Does the same for a key that verbs made, in this protection domain. */
int resource_start_region(struct object *region, uint64_t pd);

/*
 * The handle of the UAR behind a register of a library that predates UAR objects, or 0. Such a
 * library just maps a page, so the UAR is made when a command first names it.
 */
uint32_t resource_legacy_uar(struct context *context, bool is_dynamic, uint32_t register_index);

/* The handle of the UAR whose number ends in these bits, all that a verbs CQ gives of it; or 0. */
uint32_t resource_uar_by_short_id(const struct context *context, uint16_t id);

#endif
