/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the options, for the command and the library alike. */
#include "sim/base/options.h"

#include "sim/base/util.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct options sim_options;

static const struct options defaults = {
    .missing_features = FEATURES_OFF_BY_DEFAULT,
    .profile = profiles,
    .devices = 1,
    .ports = 1,
    .adaptive_sls = UNLIMITED,
    .subnet_prefix = 0xfe80000000000000,
    .netdev = "lo",
    .mtu = 4096,
    .pkeys = {0xffff},
    .check_buffers = 1,
    .max_qps = MAX_QPS,
    .max_cqs = MAX_OBJECTS,
    .max_mkeys = MAX_OBJECTS,
    .max_uars = 1024,
    .dm_size = 128 << 10,
    .memlock = UNLIMITED,
    .seed = 1,
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct option_error *error,
                                                         const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    return false;
}

static uint64_t *field_of(const struct option_spec *spec, struct options *options)
{
    return (uint64_t *)((char *)options + spec->offset);
}

/* Reads a number up to one of `stops` or the end, and moves past it. */
static bool read_number(const char **text, const char *stops, uint64_t *number)
{
    static const char units[] = "kmg";
    const char *unit;
    char *end;

    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, strncasecmp(*text, "0x", 2) == 0 ? 16 : 10);
    unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    if (unit) {
        if (__builtin_mul_overflow(*number, 1ULL << (10 * (unit - units + 1)), number))
            return false;
        end++;
    }
    *text = end;
    return errno == 0 && strchr(stops, *end);
}

/* Returns the index of the word of this length among the choices, which end with NULL; or -1. */
static int choose(const char *const choices[], const char *word, size_t length,
                  struct option_error *error)
{
    size_t used;

    for (int i = 0; choices[i]; i++)
        if (strlen(choices[i]) == length && strncasecmp(choices[i], word, length) == 0)
            return i;

    refuse(error, "expected one of");
    for (int i = 0; choices[i]; i++) {
        used = strlen(error->text);
        snprintf(error->text + used, sizeof(error->text) - used, "%s %s", i ? "," : "", choices[i]);
    }
    return -1;
}

/* Steps to the next item of a list with commas; NULL after the last. */
static const char *next_item(const char *item)
{
    item = strchr(item, ',');
    return item ? item + 1 : NULL;
}

#define PARSER(name)                                                                               \
    static bool name(__attribute__((unused)) const struct option_spec *spec, const char *value,    \
                     struct options *options, struct option_error *error)

PARSER(parse_number)
{
    uint64_t number = UNLIMITED;

    if ((strcasecmp(value, "unlimited") != 0 && !read_number(&value, "", &number)) ||
        number < spec->min || number > spec->max)
        return refuse(error, "expected a number from %" PRIu64 " to %" PRIu64, spec->min,
                      spec->max);
    *field_of(spec, options) = number;
    return true;
}

PARSER(parse_switch)
{
    int choice = choose((const char *const[]){"off", "on", NULL}, value, strlen(value), error);

    *field_of(spec, options) = choice > 0;
    return choice >= 0;
}

PARSER(parse_chance)
{
    double chance = 0;
    double weight = 1;
    const char *digit = value;

    /* By hand, since strtod would follow the program's locale. */
    for (; isdigit((unsigned char)*digit); digit++)
        chance = chance * 10 + (*digit - '0');
    if (*digit == '.')
        for (digit++; isdigit((unsigned char)*digit); digit++) {
            weight /= 10;
            chance += weight * (*digit - '0');
        }
    if (*digit == '%') {
        chance /= 100;
        digit++;
    }
    if (*digit || !strpbrk(value, "0123456789") || chance > 1)
        return refuse(error, "expected a probability, from 0 to 1 or from 0%% to 100%%");
    memcpy(field_of(spec, options), &chance, sizeof(chance));
    return true;
}

PARSER(parse_mtu)
{
    if (!parse_number(spec, value, options, error) || !powerof2(options->mtu))
        return refuse(error, "expected 256, 512, 1024, 2048 or 4096");
    return true;
}

PARSER(parse_profile)
{
    const char *names[COUNT_OF(profiles)];
    int choice;

    for (size_t i = 0; i < COUNT_OF(profiles); i++)
        names[i] = profiles[i].name;
    choice = choose(names, value, strlen(value), error);
    if (choice < 0)
        return false;
    options->profile = &profiles[choice];
    options->missing_features &= options->named_features;
    options->missing_features |= (profiles[choice].missing_features | FEATURES_OFF_BY_DEFAULT) &
                                 ~(profiles[choice].added_features | options->named_features);
    return true;
}

PARSER(parse_features)
{
    for (; value; value = next_item(value)) {
        int choice = choose(feature_names, value, strcspn(value, ","), error);

        if (choice < 0)
            return false;
        options->named_features |= 1ULL << choice;
        options->missing_features &= ~(1ULL << choice);
        options->missing_features |= strcmp(spec->name, "without") == 0 ? 1ULL << choice : 0;
    }
    return true;
}

PARSER(parse_links)
{
    for (unsigned device = 0; value; value = next_item(value), device++) {
        enum {
            IB,
            ROCE,
            BOND
        };
        int link = choose((const char *const[]){"ib", "roce", "bond", NULL}, value,
                          strcspn(value, ","), error);

        if (link < 0)
            return false;
        if (device == MAX_DEVICES)
            return refuse(error, "there are at most %d devices", MAX_DEVICES);
        options->roce_devices &= (1ULL << device) - 1;
        options->roce_devices |= link != IB ? ~0ULL << device : 0;
        options->bonded_devices &= (1ULL << device) - 1;
        options->bonded_devices |= link == BOND ? ~0ULL << device : 0;
    }
    return true;
}

PARSER(parse_netdev)
{
    if (*value == '\0' || strlen(value) >= sizeof(options->netdev))
        return refuse(error, "expected a name of 1 to %zu characters", sizeof(options->netdev) - 1);
    snprintf(options->netdev, sizeof(options->netdev), "%s", value);
    return true;
}

PARSER(parse_pkeys)
{
    memset(options->pkeys, 0, sizeof(options->pkeys));
    for (unsigned i = 0; value; value = next_item(value), i++) {
        uint64_t pkey;

        if (i == MAX_PKEYS || !read_number(&value, ",", &pkey) || pkey > UINT16_MAX)
            return refuse(error, "expected up to %d numbers from 0 to 0xffff", MAX_PKEYS);
        options->pkeys[i] = pkey;
    }
    return true;
}

PARSER(parse_strict)
{
    int choice =
        choose((const char *const[]){"off", "abort", "report", NULL}, value, strlen(value), error);

#ifndef __x86_64__
    if (choice > 0)
        return refuse(error, "strict mode needs an x86-64 processor");
#endif
    options->strict = choice < 0 ? STRICT_OFF : (enum strictness)choice;
    return choice >= 0;
}

PARSER(parse_gids)
{
    options->unroutable_gids = 0;
    if (strcasecmp(value, "none") == 0)
        return true;
    for (; value; value = next_item(value)) {
        uint64_t index;

        if (!read_number(&value, ",", &index) || index > spec->max)
            return refuse(error, "expected none, or GID indexes from 0 to %" PRIu64, spec->max);
        options->unroutable_gids |= 1ULL << index;
    }
    return true;
}

static bool read_device(const char **text, const char *stops, uint64_t *device)
{
    if (strncmp(*text, "mlx5_", 5) != 0)
        return false;
    *text += 5;
    return read_number(text, stops, device) && *device < MAX_DEVICES;
}

PARSER(parse_device)
{
    uint64_t device;

    if (!read_device(&value, "", &device))
        return refuse(error, "expected a device, such as mlx5_0");
    *field_of(spec, options) |= 1ULL << device;
    return true;
}

PARSER(parse_port_state)
{
    uint64_t device;
    uint64_t port;

    if (!read_device(&value, ":", &device) || *value++ != ':' || !read_number(&value, "", &port) ||
        port < 1 || port > MAX_PORTS)
        return refuse(error, "expected a port, such as mlx5_0:1");
    options->ports_down &= ~port_bit(device, port);
    options->ports_down |= strcmp(spec->name, "port-down") == 0 ? port_bit(device, port) : 0;
    return true;
}

PARSER(parse_cq_error)
{
    struct cq_selection *cqs = &options->cq_error;

    if (!read_device(&value, ":", &cqs->device))
        return refuse(error, "expected a device, such as mlx5_0 or mlx5_0:send");
    if (!*value++)
        cqs->choice = CQS_ALL;
    else if (strcasecmp(value, "send") == 0)
        cqs->choice = CQS_SEND;
    else if (strcasecmp(value, "receive") == 0)
        cqs->choice = CQS_RECEIVE;
    else if (read_number(&value, "", &cqs->nth) && cqs->nth)
        cqs->choice = CQS_NTH;
    else
        return refuse(error, "expected send, receive or a number from 1 after the device");
    return true;
}

PARSER(parse_signal)
{
    int choice = choose((const char *const[]){"kill", "stop", NULL}, value, strlen(value), error);

    options->signal = choice == 0 ? SIGKILL : SIGSTOP;
    return choice >= 0;
}

PARSER(parse_trigger)
{
    struct options trial = *options;
    struct trigger trigger;

    if (!read_number(&value, ":", &trigger.wqes) || *value++ != ':')
        return refuse(error, "expected a count of WQEs and a setting, such as 100:loss=1");
    if (options->num_triggers == MAX_TRIGGERS)
        return refuse(error, "at most %d settings can wait", MAX_TRIGGERS);
    if (!options_set(&trial, value, true, error))
        return false;
    snprintf(trigger.setting, sizeof(trigger.setting), "%s", value);
    options->triggers[options->num_triggers++] = trigger;
    return true;
}

#define FIELD(name) offsetof(struct options, name)

/* clang-format off */
const struct option_spec option_specs[] = {
    {"profile", "NAME", NULL, "cx4 to cx8, vf (no DEVX) or no-blueflame (cx5)",
     false, parse_profile, 0, 0, 0},
    {"without", "FEATURE,...", NULL, "take features from the profile; a wrong name lists them",
     false, parse_features, 0, 0, 0},
    {"with", "FEATURE,...", NULL, "add features to the profile",
     false, parse_features, 0, 0, 0},
    {"devices", "N", NULL, "adapters, named mlx5_0 and up (1)",
     false, parse_number, FIELD(devices), 1, MAX_DEVICES},
    {"ports", "N", NULL, "ports on each adapter (1)",
     false, parse_number, FIELD(ports), 1, MAX_PORTS},
    {"link", "ib|roce|bond,...", NULL, "link layer of each adapter; the last repeats (ib)",
     false, parse_links, 0, 0, 0},
    {"host", "N", NULL, "host number, from which LIDs, GUIDs and GIDs derive (0)",
     false, parse_number, FIELD(host), 0, 255},
    {"subnet-prefix", "N", NULL, "InfiniBand subnet prefix (0xfe80000000000000)",
     false, parse_number, FIELD(subnet_prefix), 1, UINT64_MAX},
    {"adaptive-sls", "MASK", NULL, "service levels that route adaptively (0xff from cx6)",
     false, parse_number, FIELD(adaptive_sls), 0, UINT16_MAX},
    {"netdev", "NAME", NULL, "network device that the RoCE ports claim (lo)",
     false, parse_netdev, 0, 0, 0},
    {"mtu", "BYTES", NULL, "active MTU of the ports (4096)",
     true, parse_mtu, FIELD(mtu), 256, 4096},
    {"pkeys", "KEY,...", NULL, "InfiniBand partition table (0xffff)",
     true, parse_pkeys, 0, 0, 0},
    {"dm-size", "BYTES", NULL, "device memory of each adapter (128K)",
     true, parse_number, FIELD(dm_size), 0, MAX_DM_SIZE},
    {"strict", "abort|report", "abort", "check each MMIO store, WQE and send buffer",
     false, parse_strict, 0, 0, 0},
    {"check-buffers", "on|off", NULL, "whether strict mode watches send buffers too (on)",
     false, parse_switch, FIELD(check_buffers), 0, 0},
    {"max-qps", "N", NULL, "QPs that a process may hold (65536)",
     true, parse_number, FIELD(max_qps), 0, MAX_QPS},
    {"max-cqs", "N", NULL, "CQs that a process may hold (4M)",
     true, parse_number, FIELD(max_cqs), 0, MAX_OBJECTS},
    {"max-mkeys", "N", NULL, "memory keys that a process may hold (4M)",
     true, parse_number, FIELD(max_mkeys), 0, MAX_OBJECTS},
    {"max-uars", "N", NULL, "UAR pages that a process may hold (1024)",
     true, parse_number, FIELD(max_uars), 0, MAX_UARS},
    {"memlock", "BYTES", NULL, "memory that a process may pin (unlimited)",
     true, parse_number, FIELD(memlock), 0, UNLIMITED},
    {"seed", "N", NULL, "seed of the random faults (1)",
     true, parse_number, FIELD(seed), 0, UINT64_MAX},
    {"loss", "P", NULL, "lose each outgoing packet with this probability",
     true, parse_chance, FIELD(loss), 0, 0},
    {"rnr", "P", NULL, "answer a message with \"receiver not ready\", likewise",
     true, parse_chance, FIELD(rnr), 0, 0},
    {"completion-delay", "MICROSECONDS", NULL, "write each CQE this much later",
     true, parse_number, FIELD(completion_delay_us), 0, 60000000},
    {"reorder", "on|off", "on", "reorder as relaxed keys and ordering levels allow",
     true, parse_switch, FIELD(reorder), 0, 0},
    {"fail-command", "N", NULL, "fail the Nth command from now with EIO",
     true, parse_number, FIELD(fail_command), 0, UINT32_MAX},
    {"unroutable-gids", "INDEX,...", NULL, "lose all that is sent from these GIDs",
     true, parse_gids, 0, 0, 7},
    {"port-down", "DEVICE:PORT", NULL, "take a port down",
     true, parse_port_state, 0, 0, 0},
    {"port-up", "DEVICE:PORT", NULL, "bring it back",
     true, parse_port_state, 0, 0, 0},
    {"fatal", "DEVICE", NULL, "raise a fatal event, and flush every QP",
     true, parse_device, FIELD(fatal_devices), 0, 0},
    {"dead", "DEVICE", NULL, "raise a fatal event, and complete nothing more",
     true, parse_device, FIELD(dead_devices), 0, 0},
    {"cq-error", "DEVICE[:WHICH]", NULL, "break its CQs, or the send, receive or Nth; with --after",
     true, parse_cq_error, 0, 0, 0},
    {"signal", "kill|stop", NULL, "kill or stop the process; for use with --after",
     true, parse_signal, 0, 0, 0},
    {"after", "N:OPTION=VALUE", NULL, "apply a limit or fault after a process's Nth WQE",
     true, parse_trigger, 0, 0, 0},
    {0},
};
/* clang-format on */

bool options_set(struct options *options, const char *setting, bool running,
                 struct option_error *error)
{
    const struct option_spec *spec = option_specs;
    size_t length = strcspn(setting, "=");
    struct options changed = *options;
    struct option_error cause;
    const char *value;

    if (strlen(setting) >= MAX_SETTING)
        return refuse(error, "%.20s...: longer than %d characters", setting, MAX_SETTING - 1);
    while (spec->name && (strncmp(spec->name, setting, length) != 0 || spec->name[length]))
        spec++;
    if (!spec->name)
        return refuse(error, "%s: no such option", setting);
    if (running && !spec->at_run_time)
        return refuse(error, "%s: cannot change while a device is open", setting);

    value = setting[length] ? setting + length + 1 : spec->implied;
    if (!value)
        return refuse(error, "%s: needs a value, %s", setting, spec->argument);
    if (!spec->parse(spec, value, &changed, &cause))
        return refuse(error, "%s: %s", setting, cause.text);
    *options = changed;
    return true;
}

bool options_check(const struct options *options, struct option_error *error)
{
    for (unsigned device = 0; device < MAX_DEVICES; device++) {
        bool is_bonded = device < options->devices && device_is_bonded(options, device);

        if (is_bonded && options->ports > 1)
            return refuse(error, "mlx5_%u is a bond, which has one port; see --ports", device);
        if (device >= options->devices &&
            (device_is_broken(options, device) || device == options->cq_error.device))
            return refuse(error, "there is no device mlx5_%u; see --devices", device);
        for (unsigned port = 1; port <= MAX_PORTS; port++)
            if ((options->ports_down & port_bit(device, port)) &&
                (device >= options->devices || (port > options->ports && !is_bonded)))
                return refuse(error, "there is no port mlx5_%u:%u; see --devices and --ports",
                              device, port);
    }
    return true;
}

bool options_load(struct options *options, struct option_error *error)
{
    const char *words = getenv(OPTIONS_VARIABLE);

    *options = defaults;
    while (words && *(words += strspn(words, " "))) {
        char setting[MAX_SETTING + 1];
        size_t length = strcspn(words, " ");

        snprintf(setting, sizeof(setting), "%.*s", (int)length, words);
        if (!options_set(options, setting, false, error))
            return false;
        words += length;
    }
    if (strlen(options_fabric()) > MAX_FABRIC_NAME)
        return refuse(error, FABRIC_VARIABLE " is longer than %d characters", MAX_FABRIC_NAME);
    if (options->signal)
        return refuse(error, "signal: needs a moment, such as --after 100:signal=kill");
    if (options->cq_error.choice)
        return refuse(error, "cq-error: needs a moment, such as --after 100:cq-error=mlx5_0");

    for (unsigned i = 0; i < options->num_triggers; i++) {
        struct options later = *options;

        later.num_triggers = 0;
        if (!options_set(&later, options->triggers[i].setting, true, error) ||
            !options_check(&later, error))
            return false;
    }
    return options_check(options, error);
}

void options_copy_faults(struct options *options, const struct options *from)
{
    const size_t first = offsetof(struct options, max_qps);

    memcpy((char *)options + first, (const char *)from + first, sizeof(*from) - first);
}

void options_clear_faults(struct options *options)
{
    options_copy_faults(options, &defaults);
}

const char *options_fabric(void)
{
    const char *name = getenv(FABRIC_VARIABLE);

    return name && *name ? name : "default";
}
