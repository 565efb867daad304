/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins settings, and applies them. */
#include "common/settings.h"

#include "common/environment.h"

#include <uct/api/uct.h>

namespace
{

/* Which prefix a setting answers to depends on its table and on the version of UCX. */
ucs_status_t modify_one(void *config, const Setting &setting)
{
    for (const char *prefix : {"XRC_MLX5_", "RC_MLX5_", "RC_", "IB_", "DC_", "UD_", ""}) {
        ucs_status_t status =
            uct_config_modify(config, (prefix + setting.name).c_str(), setting.value.c_str());
        if (status != UCS_ERR_NO_ELEM)
            return status;
    }
    /* A test that sets one of these is of use without it too. */
    const bool rc_only = setting.name == "TX_CQ_LEN" || setting.name == "TX_CQ_MODERATION" ||
                         setting.name == "FC_SOFT_THRESH";
    return on_dc() && rc_only ? UCS_OK : UCS_ERR_NO_ELEM;
}

} // namespace

ucs_status_t modify(void *config, const Settings &settings)
{
    for (const Setting &setting : settings) {
        ucs_status_t status = modify_one(config, setting);
        if (status != UCS_OK)
            return status;
    }
    return UCS_OK;
}

Settings operator+(Settings first, const Settings &second)
{
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Settings quick_timeouts()
{
    return {{"TIMEOUT", "10ms"}, {"RETRY_COUNT", "3"}};
}

void PrintTo(const Variant &variant, std::ostream *out)
{
    *out << variant.name;
}
