# SPDX-License-Identifier: BSD-3-Clause
"""The check of layers in contrib/lint, on small trees that each break one rule."""

import json

import pytest

from harness import Case


def ring(size: int, text: str) -> dict[str, str]:
    return {f"sim/nic/f{i}.c": text.format(me=i, next=(i + 1) % size) for i in range(size)} | {
        f"sim/nic/f{i}.h": "" for i in range(size)}


INCLUDES = '#include "sim/nic/f{me}.h"\n#include "sim/nic/f{next}.h"'
CALLS = "void f{next}(void); void f{me}(void) {{ f{next}(); }}"

# The files under src, and the finding.
TREES = {
    "downward": ({"sim/os/a.c": '#include "sim/base/b.h"\nvoid a(void) { b(); }',
                  "sim/base/b.h": "void b(void);", "sim/base/b.c": "void b(void) {}"}, ""),
    "include-upward": ({"sim/base/b.c": '#include "../os/a.h"', "sim/os/a.h": ""},
                       "src/sim/base/b.c includes src/sim/os/a.h, which is in a higher layer"),
    "call-upward": ({"sim/base/deep/b.c": "void a(void); void b(void) { a(); }",
                     "sim/os/a.c": "void a(void) {}"}, "b.c uses a of src/sim/os/a.c"),
    "interposed": ({"sim/base/b.c": "int close(int); void b(void) { close(0); }",
                    "sim/os/a.c": "int close(int fd) { return fd; }"}, ""),
    "no-layer": ({"sim/attic/a.c": ""}, "src/sim/attic/a.c is in no layer"),
    "transport-includes-simulator": ({"uct/abi/a.h": "#include <sim/base/b.h>", "sim/base/b.h": ""},
                                     "must share nothing"),
    "simulator-includes-transport": ({"uct/abi/a.h": "", "sim/base/b.c": '#include "uct/abi/a.h"'},
                                     "must share nothing"),
    "three-includes": (ring(3, INCLUDES), ""),
    "four-includes": (ring(4, INCLUDES), "4 files form a circle at include level"),
    "three-calls": (ring(3, CALLS), ""),
    "four-calls": (ring(4, CALLS), "4 files form a circle at link level"),
}


@pytest.mark.parametrize("files, finding", TREES.values(), ids=TREES)
def test_finds(t: Case, files: dict[str, str], finding: str) -> None:
    database = []
    for name, text in files.items():
        path = (t.dir / "src" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        if path.suffix == ".c":
            database.append({"directory": str(t.dir), "file": str(path),
                             "arguments": ["cc", "-iquote", "src", "-c", str(path)]})
    (t.dir / "commands.json").write_text(json.dumps(database))
    script = t.build.source / "contrib/lib/layers.py"
    lines = t.run([script, t.dir, "commands.json"], status=1 if finding else 0).output.splitlines()
    assert [finding in line for line in lines] == [True] * bool(finding)
