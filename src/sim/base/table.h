/* SPDX-License-Identifier: BSD-3-Clause */
/* A table that gives objects small numbers, and is slow to reuse them. */
#ifndef SIM_BASE_TABLE_H
#define SIM_BASE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

struct table {
    void **slots;
    uint32_t size;
    uint32_t used;
    uint32_t cursor;
};

/* False if all numbers below `limit` are taken, or memory ran out. */
bool table_insert(struct table *table, void *item, uint32_t limit, uint32_t *number);
void table_remove(struct table *table, uint32_t number);
void table_free(struct table *table);

static inline void *table_find(const struct table *table, uint32_t number)
{
    return number < table->size ? table->slots[number] : 0;
}

#endif
