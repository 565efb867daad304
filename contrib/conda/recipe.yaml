# SPDX-License-Identifier: BSD-3-Clause
# rattler-build build --recipe contrib/conda --channel conda-forge

package:
  name: rcx
  version: 0.1.0

source:
  path: ../..

build:
  skip: not linux
  script:
    - test -x configure || ./autogen.sh
    - ./configure --prefix="$PREFIX" --with-ucx="$PREFIX" --with-verbs="$PREFIX" --enable-werror
    - make -j"$CPU_COUNT" install
    - find "$PREFIX/lib" \( -name '*rcx*.la' -o -name '*mlx5sim*.la' \) -delete

requirements:
  build:
    - ${{ compiler('c') }}
    # That of RHEL 8.
    - sysroot_${{ target_platform }} 2.28.*
    - autoconf
    - automake
    - libtool
    - make
  host:
    - rdma-core
    - ucx
  # rcx serves whichever UCX a program has.
  ignore_run_exports:
    from_package: [rdma-core, ucx]

tests:
  - script:
      - rcx --version

about:
  summary: Drop-in replacement for the mlx5 transports of UCX, with a simulated adapter
  license: BSD-3-Clause
  license_file: LICENSE
