/* SPDX-License-Identifier: BSD-3-Clause */
/* The options that describe the adapter, its limits and its faults. */
#ifndef SIM_BASE_OPTIONS_H
#define SIM_BASE_OPTIONS_H

#include "sim/base/profile.h"

#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds `name=value` words, by which the command hands its options to the library. */
#define OPTIONS_VARIABLE "MLX5SIM_OPTIONS"
#define FABRIC_VARIABLE  "MLX5SIM_FABRIC"

#define MAX_FABRIC_NAME 64
#define MAX_DEVICES     8
#define MAX_PORTS       2
#define MAX_PKEYS       8
#define MAX_TRIGGERS    8
#define MAX_SETTING     96
#define MAX_QPS         65536
#define MAX_UARS        4096
#define MAX_OBJECTS     (1 << 22)
#define MAX_DM_SIZE     (1 << 20)
#define UNLIMITED       UINT64_MAX

enum strictness {
    STRICT_OFF,
    STRICT_ABORT,
    STRICT_REPORT,
};

/* A setting that takes effect once the process has started `wqes` WQEs. */
struct trigger {
    uint64_t wqes;
    char setting[MAX_SETTING];
};

enum cq_choice {
    CQS_NONE,
    CQS_ALL,
    CQS_SEND,
    CQS_RECEIVE,
    CQS_NTH,
};

/* Some of the CQs that a process has on a device. */
struct cq_selection {
    enum cq_choice choice;
    uint64_t device;
    uint64_t nth; /* from 1, oldest first */
};

struct options {
    uint64_t missing_features;
    uint64_t named_features; /* by --with or --without, which outrank the profile */
    const struct profile *profile;
    uint64_t devices;
    uint64_t ports;
    uint64_t roce_devices;   /* a bit for each device */
    uint64_t bonded_devices; /* likewise; their one port has two links */
    uint64_t adaptive_sls;   /* UNLIMITED leaves it to the profile */
    uint64_t host;
    uint64_t subnet_prefix;
    char netdev[IF_NAMESIZE];
    uint64_t mtu;
    uint16_t pkeys[MAX_PKEYS];
    enum strictness strict;
    uint64_t check_buffers;

    /* From here on come the limits and faults. */
    uint64_t max_qps;
    uint64_t max_cqs;
    uint64_t max_mkeys;
    uint64_t max_uars;
    uint64_t dm_size;
    uint64_t memlock;

    uint64_t seed;
    double loss;
    double rnr;
    uint64_t completion_delay_us;
    uint64_t reorder;
    uint64_t fail_command;    /* counts down */
    uint64_t unroutable_gids; /* a bit for each index */
    uint64_t ports_down;      /* see port_bit */
    uint64_t fatal_devices;
    uint64_t dead_devices;
    struct cq_selection cq_error; /* this and the next happen once, and are then forgotten */
    int signal;
    struct trigger triggers[MAX_TRIGGERS];
    unsigned num_triggers;
};

struct option_error {
    char text[512];
};

struct option_spec {
    const char *name;
    const char *argument; /* as the help shows it */
    const char *implied;  /* the value if none is given; NULL if one is required */
    const char *help;
    bool at_run_time;
    bool (*parse)(const struct option_spec *spec, const char *value, struct options *options,
                  struct option_error *error);
    size_t offset;
    uint64_t min;
    uint64_t max;
};

/* Ends with an entry that has no name. */
extern const struct option_spec option_specs[];

/* The options in force in this process. */
extern struct options sim_options;

/* Applies one `name=value`. Once `running`, options that describe the hardware are refused. */
bool options_set(struct options *options, const char *setting, bool running,
                 struct option_error *error);

/* Starts from the defaults, applies the environment, and checks the options against each other. */
bool options_load(struct options *options, struct option_error *error);
bool options_check(const struct options *options, struct option_error *error);
void options_copy_faults(struct options *options, const struct options *from);
void options_clear_faults(struct options *options);
const char *options_fabric(void);

static inline bool has_feature(enum feature feature)
{
    return !(sim_options.missing_features & feature);
}

static inline bool device_is_bonded(const struct options *options, unsigned device)
{
    return options->bonded_devices >> device & 1;
}

static inline bool device_is_broken(const struct options *options, unsigned device)
{
    return (options->fatal_devices | options->dead_devices) >> device & 1;
}

static inline uint64_t port_bit(unsigned device, unsigned port)
{
    return 1ULL << (device * MAX_PORTS + port - 1);
}

#endif
