/* SPDX-License-Identifier: BSD-3-Clause */
/* The cases that are about RC itself. All others run on DC and XRC too. */
#include "common/environment.h"
#include "common/selection.h"

namespace
{

CASES_ONLY_IF("Wire.*:TagWire.*:TagHardening.*:MalformedInput.*:PeerInput.*:PeerTags.*:"
              "Batch.AbortLosesNeither*:Batch.AbortAfterAGrant*:Batch.AbortDoesNotRepeat*:"
              "Batch.AnswersASoftRequest*",
              on_rc(), "its peer is a bare RC QP");

CASES_ONLY_IF("Notify.*", !on_dc(), "DC has no notifying puts");

CASES_ONLY_IF("Connection.Addresses*:Connection.UnreachablePeers*:Connection.EndpointKnowsItsPeer:"
              "Connection.ByTheFirstApi*:Connection.MessageWaitsForThePeerToConnect:"
              "Batch.CallsOutOfTurn*:Flush.OfAnUnconnectedEndpoint*:Tags.PeerWithoutThem*:"
              "Networks.PortsWithDifferentMtus*",
              on_rc(), "it is about the addresses and the connecting of two endpoints");

CASES_ONLY_IF("Adapters.QueuesAreMadeBy*:Adapters.DevxObjects*:Adapters.ThatRefuseDevx*:"
              "Adapters.CountEachPorts*:Networks.RoceWorks*:Networks.RocePaths*:"
              "Networks.RoceSubnets*:Networks.PartitionIsFound*:Configuration.ListsTyped*:"
              "Configuration.ReachTheQueuePair:Retirement.*:Barriers.*:"
              "Shortages.OfQueuePairs*:Shortages.OfLockedMemory*:Shortages.OfAddressSpace*:"
              "Sharing.PinnedSendMemory*:Sharing.CqEntries*:Sharing.EndpointThatLoses*:"
              "Sharing.SenderThatStops*:SendRing.HoldsAtLeast*:SendRing.SignalsOnly*:"
              "Flush.AfterAnUnsignalled*:Counters.TraceShows*",
              on_rc(), "it looks at an endpoint's own QP, ring or CQ entries");

CASES_ONLY_IF("Failure.MessageSaysWhether*:Events.DeathOfTheAdapter*:Events.ErrorOfACq*:"
              "Events.RoomForAGrant*",
              on_rc(),
              "it expects an endpoint to learn what happens at its other end, or while idle");

CASES_ONLY_IF("Setting*:Each*:GidIndexRange.*:Configuration.AnswerToEachPrefix*:"
              "Configuration.AllocLimits*",
              on_rc(), "it sets variables with RC's prefix");

CASES_ONLY_IF("Coalescing.*:Packs.*:CompressedCqes.*:TagsOnAFailedAdapter.*:Refusal.GetShorter*:"
              "Adapters.ConnectX4GoesWithout*:Adapters.TopologyIs*:Adapters.WithoutMultiPacket*:"
              "Shortages.OfUarPages*",
              !on_xrc(),
              "XRC has no coalescing, tag offload, data in CQEs, or queues made by DEVX");

CASES_ONLY_IF("Sharing.LongRing*:SendRing.ManyEndpoints*:Batch.LetsProgressComplete*", !on_xrc(),
              "it needs a ring for each of its endpoints to one host");

CASES_ONLY_IF("Capabilities.SettingIsReadUnderStocks*:Shortages.OpeningStockOnce*:Networks."
              "GidThatDoesNotRoute*",
              !on_xrc(), "stock has no XRC, and no handshake comes before its first request");

} // namespace
