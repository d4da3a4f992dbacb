"""Write, for each lock, the stage in which `./course` installs each package, and its size."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

LOCKS = Path(__file__).resolve().parent
# The project's requirements that can wait. CuPy calls the maths libraries that torch brings.
LATER = {
    "cupy": r"cupy-.*|ziglang|nvidia-(cublas|cufft|curand|cusolver|cusparse)(-cu\d+)?",
    "triton": r"torch|triton|ml-dtypes|transformers",
    "cute": r"nvidia-cutlass.*",
}
INSTALLERS = ["editables", "hatchling", "pip", "uv"]


def resolve(requirements: list[str], *options: str) -> list[dict]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-q", "-", "--format=pylock.toml"]
    text = subprocess.check_output([*command, *options], input="\n".join(requirements), text=True)
    return tomllib.loads(text)["packages"]


def stage_of(requirement: str) -> str:
    name = canonicalize_name(Requirement(requirement).name)
    return next((stage for stage, names in LATER.items() if re.fullmatch(names, name)), "first")


def write_stages(cuda: str) -> None:
    lock = LOCKS / f"{cuda}.txt"
    pins = lock.read_text().splitlines()
    project = tomllib.loads((LOCKS.parent / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    listed = project["dependencies"] + extras["clang"] + extras["course"] + extras[cuda]
    required = [line for line in listed if not line.startswith(project["name"])] + INSTALLERS
    roots = {"first": [line for line in required if stage_of(line) == "first"]}
    roots |= {stage: [pin for pin in pins if stage_of(pin) == stage] for stage in LATER}
    roots |= {"hub": extras["hub"], "book": extras["book"], "test": extras["dev"]}

    linux = ["--python-version=3.13", "--python-platform=x86_64-manylinux_2_35"]
    sizes = {
        package["name"]: max(wheel["size"] for wheel in package["wheels"])
        for package in resolve(pins, "--no-deps", *linux)
    }
    stages: dict[str, str] = {}
    for stage, requirements in roots.items():
        for package in resolve(requirements, "--universal", "--python-version=3.11", f"-c{lock}"):
            # `./course book` installs no library's stage, so what it shares with one comes first.
            is_shared = stage == "book" and package["name"] in stages
            stages[package["name"]] = "first" if is_shared else stages.get(package["name"], stage)
    rows = [f"{stage}\t{name}\t{sizes.get(name, 0) / 1e6:.1f}\n" for name, stage in stages.items()]
    (LOCKS / f"{cuda}-stages.tsv").write_text("stage\tpackage\tmegabytes\n" + "".join(rows))


if __name__ == "__main__":
    for cuda in "cu12", "cu13":
        write_stages(cuda)
