# SPDX-License-Identifier: GPL-2.0
"""Writes an initramfs for a kernel that has 9p as modules.

virtme-ng's own mounts the root without a cache, which makes an emulated guest several times slower.
"""

from __future__ import annotations

import lzma
import shutil
import subprocess
from pathlib import Path

from .console import capture

NEEDED = ("9pnet_virtio", "9p")
INIT = """\
#!/busybox sh
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mount -t proc proc /root
init=$(/busybox sed 's/.* init=\\([^ ]*\\).*/\\1/' /root/cmdline)
/busybox umount /root
/busybox mount -t 9p -o ro,{options} /dev/root /root
exec /busybox switch_root /root "$init" "$@"
"""


def module_files(directory: Path, *names: str) -> list[Path]:
    """These and what they need, in the order of loading. `directory` is lib/modules/RELEASE."""
    modprobe = ["modprobe", "--dirname", str(directory.parents[2]), "-S", directory.name]
    lines = capture(*modprobe, "--show-depends", "--all", *names).splitlines()
    return list(dict.fromkeys(Path(x.split()[1]) for x in lines if x.startswith("insmod")))


def write(work: Path, modules: Path, root_options: str) -> Path:
    tree, archive = work / "initramfs", work / "initramfs.cpio"
    (tree / "root").mkdir(parents=True)
    shutil.copy("/usr/bin/busybox", tree)
    for index, file in enumerate(module_files(modules, *NEEDED)):
        (tree / f"{index:02}.ko").write_bytes(lzma.decompress(file.read_bytes()))
    (tree / "init").write_text(INIT.format(options=root_options))
    (tree / "init").chmod(0o755)

    names = "\n".join(path.name for path in tree.iterdir())
    cpio = ["cpio", "--quiet", "--create", "--format=newc", "-O", str(archive)]
    subprocess.run(cpio, input=names.encode(), cwd=tree, check=True)
    return archive
