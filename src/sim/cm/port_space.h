/* SPDX-License-Identifier: BSD-3-Clause */
/* The port numbers of a host, which all its processes share. */
#ifndef SIM_CM_PORT_SPACE_H
#define SIM_CM_PORT_SPACE_H

#include "sim/cm/id.h"

/* Each returns 0 or an errno. */

/* Gives the identifier a socket that holds the port of its source address, or a free one for 0. */
int port_space_claim(struct cm_id *id);
/* Connects its socket to whoever listens at its destination. ECONNREFUSED if nobody does. */
int port_space_dial(struct cm_id *id);

#endif
