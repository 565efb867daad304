/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of UCX settings. */
#ifndef RCX_TEST_SETTINGS_H
#define RCX_TEST_SETTINGS_H

#include <ucs/type/status.h>

#include <ostream>
#include <string>
#include <vector>

struct Setting {
    std::string name; /* without a prefix, as in TX_QUEUE_LEN */
    std::string value;
};
using Settings = std::vector<Setting>;

Settings operator+(Settings first, const Settings &second);

/* Changes a configuration of UCT, and stops at the first setting that it refuses. */
ucs_status_t modify(void *config, const Settings &settings);

/* Settings under which a lost peer is noticed within a fraction of a second. */
Settings quick_timeouts();

/* A test's settings under a name, as a parameter. */
struct Variant {
    const char *name;
    Settings settings;
};
void PrintTo(const Variant &variant, std::ostream *out);

#endif
