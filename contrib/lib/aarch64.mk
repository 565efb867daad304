# SPDX-License-Identifier: BSD-3-Clause
# Read after a native build's Makefile, whose lists of sources and flags it uses. The headers of
# UCX and rdma-core are the same on each architecture; their libraries are not needed.
cross = aarch64-linux-gnu-
cross_flags = -I. $(uct_cppflags) -iquote $(top_srcdir)/test/gtest -idirafter /usr/include \
    -fno-strict-aliasing -Werror -MMD
googletest = /usr/src/googletest/googletest

cross_objects = $(patsubst %,aarch64/%.o,$(filter %.c %.cc,$(1)))

.PHONY: aarch64
aarch64: aarch64/test_rings $(call cross_objects,$(src_uct_librcx_la_SOURCES) $(data_path_sources))

aarch64/test_rings: $(call cross_objects,$(ring_test_sources)) aarch64/gtest.o
	$(cross)g++ -static -pthread $^ -o $@

aarch64/%.c.o: %.c config.h
	@mkdir -p $(@D)
	$(cross)gcc $(cross_flags) $(AM_CFLAGS) -O1 -c $< -o $@

aarch64/%.cc.o: %.cc config.h
	@mkdir -p $(@D)
	$(cross)g++ $(cross_flags) $(AM_CXXFLAGS) -c $< -o $@

aarch64/gtest.o: $(googletest)/src/gtest-all.cc
	@mkdir -p $(@D)
	$(cross)g++ -I$(googletest) -I$(googletest)/include -c $< -o $@

-include $(shell find aarch64 -name '*.d' 2>/dev/null)
