"""Lay an installation out for the wheel, so that it can share a process with other packages.

python tools/isolate.py INSTALLATION MODULE FOLDER

They bring their own protobuf, ONNX and C++ library. A process has one library of each name, and one
object for each symbol that is marked unique, so ours get other names and lose those marks.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from bundle import ANNEX, LOADED_ON_FIRST_USE
from elftools.elf.elffile import ELFFile

# Exceptions need one unwinder in a process, and every system has it.
SHARED = "libgcc_s.so.1"


def make_unique_symbols_weak(binary: Path) -> None:
    unique, weak, info_offset = 10, 2, 4
    content = bytearray(binary.read_bytes())
    with binary.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        start, size, step = (table[key] for key in ("sh_offset", "sh_size", "sh_entsize"))
    for info in range(start + info_offset, start + size, step):
        if content[info] >> 4 == unique:
            content[info] = weak << 4 | content[info] & 15
    binary.write_bytes(content)


def main() -> None:
    installation, module, folder = map(Path, sys.argv[1:])
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(installation / "share/doc/onnxkit/third-party", folder / "third-party")
    (folder / "lib").mkdir()
    (folder / "bin").mkdir()
    libraries = [*installation.glob("lib/onnxkit/*.so.*"), *installation.glob("lib/onnxkit/*.so")]
    libraries = [path for path in libraries if not path.is_symlink() and path.name != SHARED]
    libraries.append(min(installation.glob("lib/libonnxkit.so.*")))
    # Those that are opened by name are our own, or have C interfaces, which a name fixes.
    opened = {ANNEX, *LOADED_ON_FIRST_USE}
    names = {
        path.name: path.name if path.name in opened else f"onnxkit-{path.name}"
        for path in libraries
    }
    renamings = [word for pair in names.items() for word in ("--replace-needed", *pair)]

    def place(source: Path, target: Path, search_path: str) -> None:
        shutil.copy(source, target)
        make_unique_symbols_weak(target)
        subprocess.run(["patchelf", *renamings, target], check=True)
        subprocess.run(
            ["patchelf", "--force-rpath", "--set-rpath", search_path, target], check=True
        )

    for library in libraries:
        target = folder / "lib" / names[library.name]
        place(library, target, "$ORIGIN")
        subprocess.run(["patchelf", "--set-soname", target.name, target], check=True)
    place(installation / "bin/onnxkit", folder / "bin/onnxkit", "$ORIGIN/../lib")
    place(module, folder / module.name, "$ORIGIN/lib")


if __name__ == "__main__":
    main()
