/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills stock's table of settings, and carries over what only rcx's has been told. */
#include "uct/ib/config/fallback.h"

#include "uct/abi/stock.h"
#include "uct/ib/config/setting_parser.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(misc-no-recursion): tables nest three deep */
static void carry_over(const rcx_setting_t *field, const rcx_config_t *config,
                       const rcx_table_t *stock_table, uct_iface_config_t *stock_config)
{
    for (; field->name != NULL; field++) {
        char *const *typed = &config->typed[field->offset / sizeof(char *)];
        char text[256];

        if (rcx_included_table(field) != NULL) {
            carry_over(rcx_included_table(field), config, stock_table, stock_config);
        } else if (rcx_is_our_setting(field) && field->dfl_value != NULL &&
                   strcasecmp(*typed, field->dfl_value) != 0) {
            rcx_setting_write(text, sizeof(text), typed, field->parser.arg);
            rcx_table_change(stock_table, stock_config, field->name, text);
        }
    }
}

ucs_status_t rcx_open_stock(rcx_service_t service, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, const rcx_config_t *config,
                            uct_iface_h *iface)
{
    const rcx_uct_transport_t *stock = rcx_stock_transport(service);
    uct_iface_config_t *stock_config = calloc(1, stock->settings.size);

    if (stock_config == NULL)
        return UCS_ERR_NO_MEMORY;

    ucs_status_t status = rcx_table_read(&stock->settings, stock_config);
    if (status == UCS_OK) {
        carry_over(rcx_settings_tables[service], config, stock->settings.table, stock_config);
        status = stock->open(md, worker, params, stock_config, iface);
        rcx_table_release(stock->settings.table, stock_config);
    }
    free(stock_config);
    return status;
}
