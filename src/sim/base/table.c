/* SPDX-License-Identifier: BSD-3-Clause */
/* A table that gives objects small numbers, and is slow to reuse them. */
#include "sim/base/table.h"

#include "sim/base/util.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_SIZE 256U

static void grow(struct table *table, uint32_t limit)
{
    uint32_t size = MIN(MAX(2 * table->size, FIRST_SIZE), limit);
    void **slots = realloc(table->slots, size * sizeof(*slots));

    if (slots) {
        memset(slots + table->size, 0, (size - table->size) * sizeof(*slots));
        table->slots = slots;
        table->size = size;
    }
}

bool table_insert(struct table *table, void *item, uint32_t limit, uint32_t *number)
{
    /* Spare room keeps the search short, and a stale number invalid for a while. */
    if (table->used >= table->size - table->size / 4 && table->size < limit)
        grow(table, limit);
    if (table->used == table->size)
        return false;

    while (table->slots[table->cursor % table->size])
        table->cursor++;
    *number = table->cursor++ % table->size;
    table->slots[*number] = item;
    table->used++;
    return true;
}

void table_remove(struct table *table, uint32_t number)
{
    table->slots[number] = NULL;
    table->used--;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
