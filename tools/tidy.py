"""Run clang-tidy on every source of a build, skipping those that passed and have not changed.

python tools/tidy.py BUILD_FOLDER [FILE...]
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE_FOLDERS = [ROOT / "lib", ROOT / "lib/include", ROOT / "tests"]
INCLUDE = re.compile(r'^#include ["<](.+\.hpp)[">]', re.MULTILINE)


# The build's commands are GCC's, which knows other warnings and finds conda's headers by itself.
EXTRA_FLAGS = [
    "--extra-arg=-Wno-unknown-warning-option",
    f"--extra-arg=-idirafter{sys.prefix}/include",
]


def with_headers(source: Path) -> list[Path]:
    """The file and every header of the project that it reaches."""
    found = [source]
    for file in found:
        for name in INCLUDE.findall(file.read_text(encoding="utf-8")):
            candidates = (folder / name for folder in [file.parent, *INCLUDE_FOLDERS])
            found += [path for path in candidates if path.exists() and path not in found]
    return found


def fingerprint(source: Path, command: str) -> str:
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    settings = [folder / ".clang-tidy" for folder in source.parents]
    for file in [*filter(Path.exists, settings), Path(__file__), *with_headers(source)]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def passes(source: Path, command: str, build: Path, stamps: Path) -> bool:
    stamp = stamps / fingerprint(source, command)
    if stamp.exists():
        return True
    tidy = ["clang-tidy", "--quiet", *EXTRA_FLAGS, "-p", str(build), str(source)]
    done = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> None:
    build = Path(sys.argv[1])
    chosen = {Path(name).resolve() for name in sys.argv[2:]}
    stamps = Path(os.environ.get("ONNXKIT_CACHE", build)) / "tidy"
    stamps.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    sources = [source for source in commands if not chosen or source in chosen]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(file, commands[file], build, stamps), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
