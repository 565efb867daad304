/* SPDX-License-Identifier: BSD-3-Clause */
/* Injects each kind of fault in turn, and tells the model which connections it may break. */
#ifndef RCX_TEST_MODEL_FAULTS_H
#define RCX_TEST_MODEL_FAULTS_H

#include "uct/model/cluster.h"

namespace model
{

class Saboteur
{
public:
    Saboteur(Run &run, Cluster &cluster) : run_(run), cluster_(cluster) {}

    /* Takes the least used of the faults that fit the cluster. False if no endpoint is up. */
    bool inject();
    /* Ends all faults but the failure of an adapter, after which the cluster is of no more use. */
    void end_round();
    bool has_failed_an_adapter() const { return failed_an_adapter_; }

private:
    struct Fault {
        const char *name;
        bool fits;
        std::function<void()> inject;
    };

    std::vector<Fault> faults_of_a_connection(Channel &channel);
    std::vector<Fault> faults_of_the_network(Host &host);
    std::vector<Fault> faults_of_the_adapter(Host &host);
    void for_this_round(const std::string &setting, const std::string &undo);
    void outage(const std::string &setting, const std::string &undo);
    void shortage(const std::string &setting, const std::string &undo);
    void reorder_writes();
    void fail_adapter(const char *how, const Domain &domain);
    /* Of one adapter, or of all. */
    void expose_hosts(const Domain *domain = nullptr);

    Run &run_;
    Cluster &cluster_;
    std::vector<std::string> undo_;
    bool failed_an_adapter_ = false;
};

} // namespace model

#endif
