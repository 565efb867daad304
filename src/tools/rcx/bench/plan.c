/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows to measure, as the user names them. */
#include "tools/rcx/bench/plan.h"

#include "tools/rcx/support/cli.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SIZE = 1 << 20,
    MAX_EAGER_SIZE = 256, /* MPI_Send must return while the adapter is held */
    MAX_ENDPOINTS = 100000,
    SWEEP_BURSTS = 4,
    STREAM_WINDOW = 64,
};

static const struct operation_info {
    const char *name;
    size_t default_size;
    size_t max_size; /* 0 if the size is fixed */
    unsigned default_endpoints;
    bool one_endpoint_only;
    unsigned default_window;
} operations[OP_COUNT] = {
    [OP_AM_SHORT] = {"am_short", 8, MAX_SIZE, 1, false, BURST},
    [OP_AM_BCOPY] = {"am_bcopy", 256, MAX_SIZE, 1, false, BURST},
    [OP_AM_ZCOPY] = {"am_zcopy", 4096, MAX_SIZE, 1, false, BURST},
    [OP_PUT_SHORT] = {"put_short", 8, MAX_SIZE, 1, false, BURST},
    [OP_PUT_BCOPY] = {"put_bcopy", 256, MAX_SIZE, 1, false, BURST},
    [OP_PUT_ZCOPY] = {"put_zcopy", 4096, MAX_SIZE, 1, false, BURST},
    [OP_GET_BCOPY] = {"get_bcopy", 256, MAX_SIZE, 1, false, BURST},
    [OP_GET_ZCOPY] = {"get_zcopy", 4096, MAX_SIZE, 1, false, BURST},
    [OP_FADD64] = {"fadd64", 8, 0, 1, false, BURST},
    [OP_PROGRESS] = {"progress", 0, 0, 1, false, BURST},
    [OP_BATCH] = {"batch", 8, MAX_SIZE, 1, true, BURST},
    [OP_PUT_SGL] = {"put_sgl", 4096, MAX_SIZE, 1, true, MAX_WINDOW},
    [OP_GET_SGL] = {"get_sgl", 4096, MAX_SIZE, 1, true, MAX_WINDOW},
    [OP_LEND] = {"lend", 4096, MAX_SIZE, 1, true, BURST},
    [OP_UCP_TAG] = {"ucp_tag", 8, MAX_SIZE, 1, true, BURST},
    [OP_MPI] = {"mpi", 8, MAX_EAGER_SIZE, 1, true, 1},
    [OP_MPI_STREAM] = {"mpi_stream", 8, MAX_EAGER_SIZE, 1, true, STREAM_WINDOW},
    [OP_SHMEM_PUT] = {"shmem_put", 8, MAX_EAGER_SIZE, 1, true, STREAM_WINDOW},
    [OP_MEMORY] = {"memory", 0, 0, 2000, false, BURST},
};

static const struct group {
    const char *name;
    unsigned bursts;
    const char *rows;
} groups[] = {
    {"core", CYCLE_BURSTS, "am_short,put_short,am_bcopy,put_zcopy,get_zcopy,fadd64,progress,batch"},
    {"stack", CYCLE_BURSTS, "ucp_tag,mpi"},
    {"lone", CYCLE_BURSTS, "am_short/1,am_short/1+coalesce,mpi+coalesce"},
    {"streams", CYCLE_BURSTS,
     "mpi_stream,mpi_stream+coalesce,mpi_stream:256,mpi_stream:256+coalesce,"
     "shmem_put,shmem_put+coalesce"},
    {"windows", CYCLE_BURSTS,
     "am_short/1,am_short/2,am_short/4,am_short/8,am_short/16,am_short/32,am_short/64,am_short/128,"
     "am_short/1+coalesce,am_short/2+coalesce,am_short/4+coalesce,am_short/8+coalesce,"
     "am_short/16+coalesce,am_short/32+coalesce,am_short/64+coalesce,am_short/128+coalesce"},
    {"scale", CYCLE_BURSTS,
     "am_short,am_short@10,am_short@100,am_short@1000,am_short@10000,memory"},
    {"sweep", SWEEP_BURSTS,
     "am_short:0,am_short:8,am_short:32,am_short:64,am_short:128,am_short:224,am_short:512,"
     "am_short:1024,am_short:2032,"
     "put_short:1,put_short:8,put_short:32,put_short:64,put_short:128,put_short:220,"
     "put_short:512,put_short:1024,put_short:2048,"
     "am_bcopy:8,am_bcopy:64,am_bcopy:256,am_bcopy:1024,am_bcopy:4096,am_bcopy:8192,"
     "put_bcopy:8,put_bcopy:64,put_bcopy:256,put_bcopy:1024,put_bcopy:4096,put_bcopy:8192,"
     "get_bcopy:8,get_bcopy:64,get_bcopy:256,get_bcopy:1024,get_bcopy:8192,"
     "am_zcopy:8,am_zcopy:256,am_zcopy:8192,"
     "put_zcopy:8,put_zcopy:256,put_zcopy:4096,put_zcopy:65536,"
     "get_zcopy:128,get_zcopy:4096,get_zcopy:65536"},
};

static const struct group no_group = {"named", CYCLE_BURSTS, NULL};

const char *operation_name(enum operation operation)
{
    return operations[operation].name;
}

static enum operation find_operation(const char *name)
{
    for (enum operation operation = 0; operation < OP_COUNT; operation++) {
        if (strcmp(name, operations[operation].name) == 0) {
            return operation;
        }
    }
    cli_refuse("unknown row '%s'", name);
}

static unsigned read_window(const char *text, enum operation operation)
{
    if (text == NULL) {
        return operations[operation].default_window;
    }
    if (operation == OP_MPI || operation == OP_MEMORY) {
        cli_refuse("%s takes no window", operations[operation].name);
    }
    const unsigned window = cli_number("the window", text, (struct range){1, MAX_WINDOW});
    if ((window & (window - 1)) != 0) {
        cli_refuse("the window must be a power of two, not %u", window);
    }
    return window;
}

static void label_row(struct row *row)
{
    const struct operation_info *info = &operations[row->operation];
    size_t used = (size_t)snprintf(row->label, sizeof(row->label), "%s", info->name);
    if (info->max_size > 0) {
        used += (size_t)snprintf(row->label + used, sizeof(row->label) - used, ":%zu", row->size);
    }
    if (row->endpoints > 1) {
        used +=
            (size_t)snprintf(row->label + used, sizeof(row->label) - used, "@%u", row->endpoints);
    }
    if (row->window != info->default_window) {
        used += (size_t)snprintf(row->label + used, sizeof(row->label) - used, "/%u", row->window);
    }
    if (row->coalesces) {
        snprintf(row->label + used, sizeof(row->label) - used, "+coalesce");
    }
}

static void add_row(struct plan *plan, char *text, const struct group *group)
{
    char *option = text;
    char *window = strsep(&option, "+");
    char *endpoints = strsep(&window, "/");
    char *size = strsep(&endpoints, "@");
    const enum operation operation = find_operation(strsep(&size, ":"));
    const struct operation_info *info = &operations[operation];
    if (size != NULL && info->max_size == 0) {
        cli_refuse("%s takes no size", info->name);
    }
    if (endpoints != NULL && info->one_endpoint_only) {
        cli_refuse("%s takes no number of endpoints", info->name);
    }
    if (option != NULL && strcmp(option, "coalesce") != 0) {
        cli_refuse("a row may end in +coalesce, but not in '+%s'", option);
    }
    if (plan->row_count == MAX_ROWS) {
        cli_refuse("more than %d rows", MAX_ROWS);
    }

    struct row *row = &plan->rows[plan->row_count++];
    *row = (struct row){.group = group->name,
                        .operation = operation,
                        .size = info->default_size,
                        .endpoints = info->default_endpoints,
                        .bursts = group->bursts,
                        .window = read_window(window, operation),
                        .coalesces = option != NULL};
    if (size != NULL) {
        row->size = cli_number("the size", size, (struct range){0, info->max_size});
    }
    if (endpoints != NULL) {
        row->endpoints =
            cli_number("the number of endpoints", endpoints, (struct range){1, MAX_ENDPOINTS});
    }
    label_row(row);
}

static char *copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    return memcpy(allocate(size, 1), text, size);
}

static bool add_groups(struct plan *plan, const char *name)
{
    bool found = false;
    for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
        if (strcmp(name, group->name) == 0 || strcmp(name, "all") == 0) {
            char *copy = copy_text(group->rows);
            for (char *rest = copy; rest != NULL;) {
                add_row(plan, strsep(&rest, ","), group);
            }
            free(copy);
            found = true;
        }
    }
    return found;
}

void plan_add_rows(struct plan *plan, const char *list)
{
    char *copy = copy_text(list);
    for (char *rest = copy; rest != NULL;) {
        char *item = strsep(&rest, ",");
        if (!add_groups(plan, item)) {
            add_row(plan, item, &no_group);
        }
    }
    free(copy);
}
