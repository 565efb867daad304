/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines the UCX_ settings for mistakes, and for choices that shut rcx out. */
#include "tools/rcx/doctor/settings.h"

#include "tools/rcx/doctor/findings.h"

#include <string.h>

static bool list_has(const char *list, const char *wanted)
{
    do {
        const size_t length = strcspn(list, ",");
        if (length == strlen(wanted) && strncmp(list, wanted, length) == 0) {
            return true;
        }
        list += length;
    } while (*list++ != '\0');
    return false;
}

static bool allows_any(const char *list, const char *const *names, size_t count)
{
    const bool is_negated = *list == '^';
    for (size_t i = 0; i < count; i++) {
        if (list_has(list + is_negated, names[i])) {
            return !is_negated;
        }
    }
    return is_negated || strcasecmp(list, "all") == 0;
}

bool list_allows(const char *list, const char *name)
{
    return allows_any(list, &name, 1);
}

static bool allows_rcx(const char *transports)
{
    static const char *const rc[] = {"rc_mlx5", "\\rc_mlx5", "rc_x", "rc", "ib"};
    static const char *const dc[] = {"dc_mlx5", "\\dc_mlx5", "dc_x", "dc", "ib"};
    return allows_any(transports, rc, COUNT_OF(rc)) || allows_any(transports, dc, COUNT_OF(dc)) ||
           list_has(transports, "xrc_mlx5");
}

static bool allows_a_port(const char *devices, const struct port_list *usable)
{
    for (unsigned i = 0; i < usable->count; i++) {
        if (list_allows(devices, usable->names[i].text)) {
            return true;
        }
    }
    return usable->count == 0;
}

static void examine_setting(const struct setting *setting, const struct port_list *usable)
{
    const struct topic topic = {"setting", setting->name};
    const char *fault = NULL;
    const char *remedy = NULL;
    if (setting->is_unknown) {
        fault = "this UCX has no such setting";
        remedy = "Correct or remove it; 'rcx run -- ucx_info -ca' lists the names.";
    } else if (setting->wanted_syntax[0] != '\0') {
        fault = "that value is refused. The syntax is: ";
        remedy = "Correct or remove it; 'rcx run -- ucx_info -caf' explains each setting.";
    } else if (strcmp(setting->name, "UCX_TLS") == 0 && !allows_rcx(setting->value)) {
        fault = "that leaves out rc_mlx5 and dc_mlx5, so programs will not use rcx";
        remedy = "Unset it, or let it include rc_x and dc_x.";
    } else if (strcmp(setting->name, "UCX_NET_DEVICES") == 0 &&
               !allows_a_port(setting->value, usable)) {
        fault = "that names no active mlx5 port, so programs may not use rcx";
        remedy =
            "Unset it, or name a port that is listed above, with its number, such as mlx5_0:1.";
    }

    if (fault != NULL) {
        found(LEVEL_WARNING, topic, remedy, "is '%s', from %s; %s%s", setting->value,
              setting->source, fault, setting->wanted_syntax);
    } else {
        found_ok(topic, "is '%s', from %s", setting->value, setting->source);
    }
}

void examine_settings(const struct setting_list *list, const struct port_list *usable)
{
    for (unsigned i = 0; i < list->count; i++) {
        examine_setting(&list->items[i], usable);
    }
    if (list->count == 0) {
        found_ok((struct topic){"setting", NULL}, "all are at their defaults");
    }
}
