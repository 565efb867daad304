/* SPDX-License-Identifier: BSD-3-Clause */
/* Every event in every state of an RC endpoint. */
#include "uct/unit/parts.h"

namespace
{

TEST(EndpointState, FollowsTheWholeTable)
{
    const std::map<char, rcx_ep_state_t> states = {
        {'n', RCX_EP_NEW},         {'c', RCX_EP_CONNECTING}, {'C', RCX_EP_CONNECTED},
        {'I', RCX_EP_INVALIDATED}, {'X', RCX_EP_CANCELLED},  {'f', RCX_EP_FAILING},
        {'F', RCX_EP_FAILED},      {'R', RCX_EP_RETIRED},
    };
    /* A column for each state before, and a dot where the event means nothing. */
    /* clang-format off */
    const std::string before =  "ncCIXfFR";
    const std::map<rcx_ep_event_t, std::string> after = {
        {RCX_EP_CONNECT,        "c......."},
        {RCX_EP_CONNECT_DONE,   ".C......"},
        {RCX_EP_CONNECT_FAILED, ".F......"},
        {RCX_EP_INVALIDATE,     "..I....."},
        {RCX_EP_CANCEL,         ".XXX.F.."},
        {RCX_EP_ERROR,          ".fffF..."},
        {RCX_EP_TELL,           ".....F.."},
        {RCX_EP_DESTROY,        ".RRRRRR."},
    };
    /* clang-format on */

    for (const auto &[event, row] : after) {
        for (size_t i = 0; i < before.size(); i++) {
            rcx_ep_state_t state = states.at(before[i]), was = RCX_EP_RETIRED;

            SCOPED_TRACE("event " + std::to_string(event) + " in state " + before[i]);
            EXPECT_EQ(row[i] != '.', rcx_ep_transition(&state, event, &was));
            EXPECT_EQ(states.at(before[i]), was);
            EXPECT_EQ(states.at(row[i] != '.' ? row[i] : before[i]), rcx_ep_state_read(&state));
        }
    }
}

} // namespace
