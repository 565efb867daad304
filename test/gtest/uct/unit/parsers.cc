/* SPDX-License-Identifier: BSD-3-Clause */
/* The parsers of device addresses and of settings, on known input and on seeded noise. */
#include "common/guarded.h"
#include "common/random.h"

#include <cmath>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <uct/api/uct.h>

#define _Alignas alignas
extern "C" {
#include "uct/ib/base/address.h"
#include "uct/ib/config/setting_type.h"
}

namespace
{

using namespace std::string_literals;

class Parsers : public testing::Test
{
protected:
    const char *unpack(const std::string &bytes, rcx_address_t &address)
    {
        return rcx_address_unpack(input_.assign(bytes).get<uint8_t>(), bytes.size(), &address);
    }

    static std::string pack(const rcx_address_t &address)
    {
        uint8_t packed[RCX_ADDRESS_MAX_LENGTH];
        return {reinterpret_cast<char *>(packed), rcx_address_pack(&address, packed)};
    }

    template <typename T>
    std::optional<T> read(const std::string &text, const rcx_value_type_t &type)
    {
        if (!rcx_value_parse(input_.assign(text + '\0').get(), &type, &reading) ||
            reading.fit == rcx_reading_t::RCX_NO_NUMBER)
            return std::nullopt;
        if constexpr (std::is_floating_point_v<T>)
            return reading.value.real;
        else
            return reading.value.number;
    }

    rcx_reading_t reading = {};
    Random random{1};

private:
    Guarded input_;
};

TEST_F(Parsers, StocksAddressesMeanWhatStockMeansAndPackTheSame)
{
    const std::string guid = "\x01\x02\x03\x04\x05\x06\x07\x08";
    const std::pair<std::string, const char *> known[] = {
        {"\x00\x01\x00"s, "LID 1 (subnet fe80::, pkey 0xffff)"},
        {"\x06\x34\x12\x03\x05\x80"s, "LID 4660 (subnet fe80::, pkey 0x8005)"},
        {"\x50\x02\x00"s + guid + "\x00\x07"s, "LID 2 (GID fec0::7:102:304:506:708, pkey 0xffff)"},
        {"\x60\x02\x00"s + guid + "\x20\x01\x00\x02\x00\x03\x00\x04"s,
         "LID 2 (GID 2001:2:3:4:102:304:506:708, pkey 0xffff)"},
        {"\x4a"s + std::string(10, '\0') + "\xff\xff\x7f\x00\x00\x01\x03"s,
         "GID ::ffff:127.0.0.1 (RoCE v2)"},
    };
    for (const auto &[bytes, text] : known) {
        rcx_address_t address;
        ASSERT_STREQ(nullptr, unpack(bytes, address));
        EXPECT_STREQ(text, rcx_address_text(&address).text);
        EXPECT_EQ((bytes[0] & 2) != 0 ? IBV_MTU_1024 : IBV_MTU_4096, address.mtu);
        EXPECT_EQ(bytes, pack(address));
        for (size_t length = 0; length < bytes.size(); length++)
            EXPECT_NE(nullptr, unpack(bytes.substr(0, length), address)) << length;
    }
}

TEST_F(Parsers, RandomAddressesAreRefusedOrSurviveARoundTrip)
{
    size_t accepted = 0;
    for (int i = 0; i < 100000; i++) {
        std::string bytes(random.below(28), '\0');
        for (char &byte : bytes)
            byte = static_cast<char>(&byte != bytes.data() && random.one_in(2) ? random.below(7)
                                                                               : random.next());
        rcx_address_t address, again;
        if (unpack(bytes, address) != nullptr)
            continue;
        accepted++;
        ASSERT_TRUE(address.mtu >= IBV_MTU_256 && address.mtu <= IBV_MTU_4096);
        ASSERT_STREQ(nullptr, unpack(pack(address), again));
        ASSERT_TRUE(rcx_address_same_port(&address, &again));
        ASSERT_EQ(address.mtu, again.mtu);
        ASSERT_STREQ(rcx_address_text(&address).text, rcx_address_text(&again).text);
    }
    EXPECT_GT(accepted, 10000U);
}

const rcx_value_type_t bytes_type = {RCX_VALUE_BYTES, RCX_OR_AUTO, 64, 1 << 30, nullptr, nullptr};
const rcx_value_type_t count_type = {RCX_VALUE_COUNT, RCX_OR_INF, 0, 7, nullptr, nullptr};
const rcx_value_type_t signed_type = {RCX_VALUE_COUNT, RCX_OR_INF | RCX_SIGNED, 1, 999, nullptr,
                                      nullptr};
const rcx_value_type_t hex_type = {RCX_VALUE_PKEY, 0, 1, 0xffff, nullptr, nullptr};
const rcx_value_type_t choice_type = {RCX_VALUE_CHOICE, 0, 0, 0, rcx_ternary_words, nullptr};
const rcx_value_type_t time_type = {RCX_VALUE_SECONDS, RCX_OR_INF, 0, 60, nullptr, nullptr};

TEST_F(Parsers, ValuesMayBeTypedInManyWays)
{
    for (const char *text :
         {"8192", "8k", "8 KB", " 8KiB\t", "\"8K\"", "0x2000", "8192b", "8k  # why"})
        EXPECT_EQ(8192U, read<unsigned long>(text, bytes_type)) << text;
    for (const char *text : {"y", "Yes", " ON ", "1", "true"})
        EXPECT_EQ(1U, read<unsigned long>(text, choice_type)) << text;
    for (const char *text : {"0.25", "250ms", "250 MS", "250000us", ".25 s"})
        EXPECT_DOUBLE_EQ(0.25, read<double>(text, time_type).value_or(0)) << text;
    EXPECT_EQ(RCX_AUTO, read<unsigned long>("Auto", bytes_type));
    EXPECT_EQ(RCX_INF, read<unsigned long>("-1", count_type));
}

TEST_F(Parsers, ValuesThatStockRefusesTooAreRefused)
{
    for (const char *text : {"", " ", "nan", "8x", "8 k b", "100.5", "1e999", "k"})
        EXPECT_FALSE(read<unsigned long>(text, bytes_type)) << text;
    for (const char *text : {"10", "0x", "0xg"})
        EXPECT_FALSE(read<unsigned long>(text, hex_type)) << text;
    for (const char *text : {"1 parsec", "auto", ""})
        EXPECT_FALSE(read<double>(text, time_type)) << text;
}

TEST_F(Parsers, ValuesOutOfRangeBecomeTheNearest)
{
    for (const auto &[text, nearest] : {std::pair{"63", 64U},
                                        {"0", 64U},
                                        {"1073741825", 1U << 30},
                                        {"inf", 1U << 30},
                                        {"-5", 1U << 30},
                                        {"18446744073709559808", 1U << 30}}) {
        EXPECT_EQ(nearest, read<unsigned long>(text, bytes_type)) << text;
        EXPECT_EQ(rcx_reading_t::RCX_OUT_OF_RANGE, reading.fit) << text;
    }
    EXPECT_EQ(60, read<double>("2m", time_type));
    EXPECT_EQ(0, read<double>("-1s", time_type));
}

TEST_F(Parsers, WhatOnlyStockReadsMeansWhatItDoesToStock)
{
    for (const char *text : {"5x", "5,6", "5.9", "5 times"}) {
        EXPECT_EQ(5U, read<unsigned long>(text, count_type)) << text;
        EXPECT_TRUE(reading.stock_alone_reads && !reading.stock_differs) << text;
    }
    EXPECT_DOUBLE_EQ(0.005, read<double>("5msec", time_type).value_or(0));
}

TEST_F(Parsers, ValuesThatStockReadsOtherwiseKeepOurMeaningAndTellOfStocks)
{
    for (const auto &[text, type, ours, stocks] : {std::tuple{"0x5", &count_type, 5U, 0U},
                                                   {"4294967298", &count_type, 7U, 2U},
                                                   {"010", &signed_type, 10U, 8U},
                                                   {"1e2", &signed_type, 100U, 1U},
                                                   {"0.5k", &signed_type, 512U, 0U}}) {
        EXPECT_EQ(ours, read<unsigned long>(text, *type)) << text;
        EXPECT_TRUE(reading.stock_differs) << text;
        EXPECT_EQ(stocks, reading.stocks_value.number) << text;
    }
    for (const char *text : {"0x10", "16", " +16 ", "-1", "'0x11'"}) {
        ASSERT_TRUE(read<unsigned long>(text, signed_type));
        EXPECT_FALSE(reading.stock_differs) << text;
    }
}

TEST_F(Parsers, RandomValuesAreRefusedOrInRangeAndPrintAsTheyRead)
{
    const std::vector<std::string> pieces = {
        "0", "1", "7",  "64", "4294967296", ".",   "-",   "+",    "e", "0x", "f",   "k",
        "M", "b", "ms", " ",  "\"",         "inf", "nan", "auto", "y", "%s", "\xff"};
    size_t accepted = 0;
    for (int i = 0; i < 50000; i++) {
        std::string text;
        for (size_t count = random.below(5); count != 0; count--)
            text += random.pick(pieces);
        for (const rcx_value_type_t *type : {&bytes_type, &count_type, &hex_type, &choice_type}) {
            const std::optional<unsigned long> value = read<unsigned long>(text, *type);
            if (!value)
                continue;
            accepted++;
            const double most = type == &choice_type ? 3 : type->max;
            ASSERT_TRUE((*value >= type->min && *value <= most) ||
                        (type->also != 0 && (*value == RCX_AUTO || *value == RCX_INF)))
                << text;
            const std::string printed = rcx_value_text(reading.value, type).text;
            ASSERT_EQ(value, read<unsigned long>(printed, *type)) << text << " as " << printed;
        }
        const double seconds = read<double>(text, time_type).value_or(0);
        ASSERT_TRUE(seconds >= 0 && (seconds <= time_type.max || std::isinf(seconds))) << text;
    }
    EXPECT_GT(accepted, 1000U);
}

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
