# SPDX-License-Identifier: GPL-2.0
"""The code that runs in NMI, as it was compiled, cannot panic and needs little stack."""

import re

import pytest
from call_graph import CallGraph
from workbench import cache, products, profiles

STACK_LIMIT = 512
CALLBACK = re.compile(r"hook\d+(decode|classify|classify_in_detail|observe)_callback")


def explore(module, kernel_objects):
    graph = CallGraph(module, kernel_objects)
    found = ((CALLBACK.search(function.name), function) for function in graph.module.functions)
    results = {match[1]: graph.explore(function) for match, function in found if match}
    assert len(results) == 4
    return results


def test_no_panic_is_reachable_and_the_stack_is_small():
    with cache.locked():
        built = products.build_all(profiles.load("default"))
        (module,) = (found for out in built.outputs for found in out.rglob("perf_addrinfo.ko"))
        results = explore(module, built.kernel_objects)
    for callback, (depth, path, traps) in results.items():
        print(f"{callback}: {depth} bytes, in {' -> '.join(path)}")
        assert traps == []
        assert depth <= STACK_LIMIT, path


@pytest.mark.long
def test_the_check_sees_a_panic_and_a_large_frame_far_down(make, tmp_path):
    walker = tmp_path / "rust/mm/page_walk.rs"
    anchor = "        let mut index = self.index(address, format);\n"
    planted = "let _ = core::hint::black_box([0u8; 600])[address];\n"
    walker.write_text(walker.read_text().replace(anchor, anchor + planted))
    assert make().returncode == 0

    results = explore(tmp_path / "perf_addrinfo.ko", make.kernel_objects)
    for callback in "classify", "classify_in_detail", "observe":
        depth, _, traps = results[callback]
        assert depth > 600
        assert any("panic_bounds_check" in trap[-1] for trap in traps)
    assert results["decode"][2] == []
