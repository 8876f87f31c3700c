"""Make an installation self-contained: copy in the libraries that it needs, with their licences.

python tools/bundle.py BUILD_FOLDER PREFIX
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ENVIRONMENT = Path(sys.prefix).resolve()
# Headers that are compiled in.
HEADER_PACKAGES = {"cli11", "nlohmann_json", "spdlog", "xxhash"}
ANNEX = "libonnxkit_annex.so"
# No binary names these, nor the annex.
LOADED_ON_FIRST_USE = [
    "libopenblas.so.0",
    "libcrypto.so.3",
    "libjpeg.so.8",
    "libpng16.so.16",
    "libexif.so.12",
    "libsndfile.so.1",
    "libsoxr.so.0",
    "libzip.so.5",
]


def needed_by(binary: Path) -> dict[str, Path]:
    listing = subprocess.check_output(["ldd", binary], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(ENVIRONMENT)}


def copy_licences(files: set[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    index = []
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        name = package["name"]
        if name not in HEADER_PACKAGES and files.isdisjoint(package["files"]):
            continue
        index.append(f"{name} {package['version']}: {package.get('license', 'see its folder')}\n")
        texts = Path(package.get("extracted_package_dir", ""), "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / name, dirs_exist_ok=True)
        for file in package["files"]:
            if file.startswith("share/licenses/"):
                (folder / name).mkdir(exist_ok=True)
                shutil.copy(ENVIRONMENT / file, folder / name)
    (folder / "INDEX").write_text("".join(index), encoding="utf-8")


def main() -> None:
    build, prefix = map(Path, sys.argv[1:])
    libraries = needed_by(build / "bin/onnxkit") | needed_by(build / "lib" / ANNEX)
    for name in LOADED_ON_FIRST_USE:
        library = (ENVIRONMENT / "lib" / name).resolve()
        libraries |= needed_by(library) | {name: library}
    private = prefix / "lib/onnxkit"
    for path in set(private.iterdir()) - {private / ANNEX}:
        path.unlink()
    for name, path in libraries.items():
        shutil.copy(path, private / name)
    binaries = [*private.iterdir(), prefix / "bin/onnxkit", prefix / "lib/libonnxkit.so"]
    subprocess.run(
        ["strip", "--strip-unneeded", *(path.resolve() for path in binaries)], check=True
    )
    # With this, -L makes a compiler link the runtime that the library needs.
    (private / "libstdc++.so").symlink_to("libstdc++.so.6")
    files = {str(path.relative_to(ENVIRONMENT)) for path in libraries.values()}
    copy_licences(files, prefix / "share/doc/onnxkit/third-party")


if __name__ == "__main__":
    main()
