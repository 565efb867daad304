/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out whether UCX_IB_GID_INDEX has cost a job all its ports. */
#include "uct/ib/config/lost_ports.h"

#include "uct/ib/base/gid.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Two settings of UCP, as the environment and ucx.conf have them. */
typedef struct {
    ucs_config_allow_list_t transports, devices;
} choice_t;

/* `names` ends with NULL. An item may hold a range, such as mlx5_[0-3]:1. */
static bool allows(const ucs_config_allow_list_t *list, const char *const *names)
{
    if (list->mode == UCS_CONFIG_ALLOW_LIST_ALLOW_ALL)
        return true;
    for (; *names != NULL; names++) {
        for (unsigned i = 0; i < list->array.count; i++) {
            if (fnmatch(list->array.names[i], *names, 0) == 0)
                return list->mode == UCS_CONFIG_ALLOW_LIST_ALLOW;
        }
    }
    return list->mode == UCS_CONFIG_ALLOW_LIST_NEGATE;
}

static bool job_would_use(const choice_t *choice, struct ibv_device *device, unsigned port)
{
    static const char *const transports[] = {"rc_mlx5", "rc_x", "rc", "dc_mlx5",
                                             "dc_x",    "dc",   "ib", NULL};
    char name[UCT_DEVICE_NAME_MAX] = "";
    char state[32];

    rcx_append(name, sizeof(name), "%s:%u", ibv_get_device_name(device), port);
    return allows(&choice->transports, transports) &&
           allows(&choice->devices, (const char *[]){name, ibv_get_device_name(device), NULL}) &&
           rcx_read_device_file(device, state, sizeof(state), "ports/%u/state", port) &&
           strstr(state, "ACTIVE") != NULL;
}

/* From sysfs, since the other devices may not be open. */
static bool has_gid(const struct ibv_device *device, unsigned port, unsigned long index)
{
    static const char no_interface_id[] = "0000:0000:0000:0000\n";
    char gid[64];

    return rcx_read_device_file(device, gid, sizeof(gid), "ports/%u/gids/%lu", port, index) &&
           strstr(gid, no_interface_id) == NULL;
}

enum {
    MAX_PORTS = 2 /* all that UCX looks at */
};

static bool job_has_a_port(const choice_t *choice, unsigned long gid_index)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    bool found = false;

    if (devices == NULL)
        return false;
    for (struct ibv_device **device = devices; *device != NULL; device++) {
        for (unsigned port = 1; port <= MAX_PORTS; port++)
            found |= job_would_use(choice, *device, port) && has_gid(*device, port, gid_index);
    }
    ibv_free_device_list(devices);
    return found;
}

static void explain(const rcx_md_t *md, unsigned port, const choice_t *choice)
{
    static const char name[] = "UCX_IB_GID_INDEX";
    struct ibv_device *device = md->pd->context->device;
    unsigned long index = md->settings.gid_index;
    rcx_notes_t notes = {0};
    rcx_fault_t fault;
    char typed[24];

    if (!job_would_use(choice, device, port) ||
        rcx_check_gid_index(md->pd->context, port, index, &fault) != UCS_ERR_INVALID_PARAM)
        return;
    if (job_has_a_port(choice, index)) {
        ucs_diag("rcx: %s:%u cannot be used: %s", ibv_get_device_name(device), port, fault.text);
        return;
    }
    snprintf(typed, sizeof(typed), "%lu", index);
    rcx_notes_begin(&notes, name, typed);
    /* The fault starts with NAME=VALUE too. */
    rcx_note(&notes, name, RCX_NOTE_CHANGE, "%s. So %s:%u cannot be used",
             strchr(fault.text, ' ') + 1, ibv_get_device_name(device), port);
    rcx_notes_submit(&notes);
    rcx_notes_tell();
}

void rcx_explain_lost_ports(const rcx_md_t *md)
{
    if (md->settings.gid_index == RCX_GID_INDEX_AUTO)
        return;

    rcx_parser_t list = rcx_stock_parser(RCX_PARSER_OF_ALLOW_LIST);
    rcx_settings_entry_t entry = {
        .name = "", .prefix = "", .table = rcx_table_create(2), .size = sizeof(choice_t)};
    choice_t choice = {0};
    if (entry.table == NULL)
        return;

    rcx_table_set(entry.table, 0,
                  &(rcx_setting_t){"TLS", "all", "", offsetof(choice_t, transports), list});
    rcx_table_set(entry.table, 1,
                  &(rcx_setting_t){"NET_DEVICES", "all", "", offsetof(choice_t, devices), list});
    if (rcx_table_read(&entry, &choice) == UCS_OK) {
        for (unsigned port = 1; port <= MAX_PORTS; port++)
            explain(md, port, &choice);
        rcx_table_release(entry.table, &choice);
    }
    free(entry.table);
}
