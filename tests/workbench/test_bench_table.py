# SPDX-License-Identifier: GPL-2.0
"""The benchmark tells a target that holds from one that is missed, to the instruction."""

import pytest
from workbench import bench_table
from workbench.bench_table import Figures
from workbench.console import Failure


def slab_figures(record=160, both=300, peer_answer="8 dentry"):
    return Figures.parse(
        f"ours/record/slab\t{record}\nours/both/slab\t{both}\nours/answer/slab\t8 dentry\n"
        f"peer/record/slab\t200\npeer/answer/slab\t{peer_answer}\n"
        "ours/bpf/slab\t290\nours/bpf answer/slab\t8 dentry\n"
    )


@pytest.mark.parametrize(
    ("record", "both", "missed"), [(200, 290, 0), (201, 290, 1), (200, 300, 1), (201, 301, 3)]
)
def test_a_slab_has_three_targets(record, both, missed):
    table = bench_table.samples(slab_figures(record, both))
    assert (table.missed, str(table).count("MISSED")) == (missed, missed)


@pytest.mark.parametrize(("both", "missed"), [(450, 0), (451, 1)])
def test_other_kinds_have_more_room(both, missed):
    figures = Figures(
        {key: value for key, value in slab_figures(both=both).items() if "bpf" not in key}
    )
    assert bench_table.samples(figures).missed == missed


def test_a_peer_with_another_answer_is_not_compared():
    with pytest.raises(Failure, match="our answer is '8 dentry', but peer/answer is '3 '"):
        bench_table.samples(slab_figures(peer_answer="3 "))


@pytest.mark.parametrize(("more", "missed"), [((10, 0, 0, 20), 0), ((11, 1, 1, 21), 4)])
def test_what_others_may_be_charged(more, missed):
    keys = [f"unasked/{name}" for name in ("sample", "kmalloc", "kfree", "free slab")]
    unpatched = Figures(dict.fromkeys(keys, "100"))
    patched = Figures({key: str(100 + extra) for key, extra in zip(keys, more)})
    assert bench_table.unasked(patched, unpatched).missed == missed
