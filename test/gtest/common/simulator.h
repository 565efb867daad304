/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated adapter's controls, looked up at run time so that the suite runs without them. */
#ifndef RCX_TEST_SIMULATOR_H
#define RCX_TEST_SIMULATOR_H

#include <cstdint>
#include <string>

namespace sim
{

bool present();

/* Waits until the adapter has nothing left to do. On hardware it waits a moment. */
void settle();

/* The rest needs the simulator. */
uint64_t counter(const char *name);
uint64_t qp_attribute(uint32_t qp_number, const char *name);

/* Applies a limit or a fault, such as "loss=0.1". */
void inject(const std::string &setting);
/* Ends every limit and fault. */
void heal();

/* The path of the `mlx5sim` command that this process runs under. */
std::string launcher();

/* How far a counter has moved since this object was made. */
class Delta
{
public:
    explicit Delta(const char *name) : name_(name), start_(present() ? counter(name) : 0) {}
    uint64_t operator()() const;

private:
    const char *name_;
    uint64_t start_;
};

/* Holds the adapter still while it lives. On hardware it does nothing. */
class Pause
{
public:
    Pause();
    Pause(const Pause &) = delete;
    ~Pause();
};

} // namespace sim

#endif
