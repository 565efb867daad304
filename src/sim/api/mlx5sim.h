/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Controls of the simulated adapter, for tests and benchmarks. They act on the calling process.
 * A program that must also run on real hardware looks them up with dlsym(RTLD_DEFAULT, ...).
 */
#ifndef MLX5SIM_H
#define MLX5SIM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Holds the adapter still. From its return until mlx5sim_resume, no ring is read or written. */
void mlx5sim_pause(void);
void mlx5sim_resume(void);

/* Sleeps until the adapter has done all that it was rung for and can do. False on time-out. */
bool mlx5sim_settle(unsigned timeout_ms);

/* Reads a counter by the name that `mlx5sim run --stats` prints. False if there is none. */
bool mlx5sim_counter(const char *name, uint64_t *value);

/*
 * Applies an option of `mlx5sim run`, written without its dashes: "loss=0.1",
 * "port-down=mlx5_0:1". Limits, faults, "mtu" and "pkeys" can change at any time; the rest only
 * while the process has no device open. "clear" ends every limit and fault, and "reset" returns to
 * the options that the process started with. False, after a message on standard error, if the
 * option is wrong.
 */
bool mlx5sim_inject(const char *option);

/* Reads how a QP of this process was programmed. False if there is no such QP or name. */
bool mlx5sim_qp_attribute(uint32_t qp_number, const char *name, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif
