/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that the tests range over, and those that rcx says it has. */
#ifndef RCX_TEST_SETTINGS_TABLE_H
#define RCX_TEST_SETTINGS_TABLE_H

#include <map>
#include <ostream>
#include <string>
#include <vector>

struct KnownSetting {
    const char *name;
    const char *value;              /* which is not the default */
    const char *shown_by = nullptr; /* the test that shows its effect, if a fingerprint cannot */
};
void PrintTo(const KnownSetting &setting, std::ostream *out);

/* Every name in the table of stock rc_mlx5, from 1.13 to 1.22, and rcx's own. */
const std::vector<KnownSetting> &known_settings();

/* Whether stock has it only in other versions than this. */
bool is_of_another_ucx(const std::string &name);

/* Each name in rcx's table with its range, as `ucx_info -cf` prints it. */
std::map<std::string, std::string> advertised_ranges();

#endif
