"""The build backend of a stand-in for llama-cpp-python, whose real compile takes minutes.

It reports progress as Ninja does, and takes its orders from files in the folder `$STAGE`.
"""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

VERSION = Path(__file__).with_name("VERSION")
WORKING = "__version__ = {version!r}\n"


def write_wheel(folder, version, source=WORKING, *, mtmd=True):
    name = f"llama_cpp_python-{version}"
    files = {
        "llama_cpp/__init__.py": source.format(version=version),
        f"{name}.dist-info/METADATA": _metadata(version),
        f"{name}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}.dist-info/RECORD": "",
    }
    if mtmd:
        files |= {"llama_cpp/mtmd_cpp.py": "", "llama_cpp/lib/libmtmd.so": ""}
    with zipfile.ZipFile(Path(folder, f"{name}-py3-none-any.whl"), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return f"{name}-py3-none-any.whl"


def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    info = Path(metadata_directory, f"llama_cpp_python-{VERSION.read_text()}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(_metadata(VERSION.read_text()))
    return info.name


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    stage, objects = Path(os.environ["STAGE"]), Path(config_settings["build-dir"])
    with (stage / "builds").open("a") as builds:
        print("resumed" if objects.exists() else "fresh", "at nice", os.nice(0), file=builds)
    objects.mkdir(exist_ok=True)
    if (stage / "fail").exists():
        print("[1/4] g++ -Werror=return-type -c a.cpp\n" + (stage / "fail").read_text())
        sys.exit(1)
    compiler = subprocess.Popen(["sleep", "600"], start_new_session=True)
    (stage / "compiler").write_text(str(compiler.pid))
    print("[1/4] g++ -c a.cpp", flush=True)
    while (stage / "hold").exists():
        time.sleep(0.05)
    compiler.kill()
    print("[4/4] g++ -o libllama.so", flush=True)
    return write_wheel(wheel_directory, VERSION.read_text())


def _metadata(version):
    return f"Metadata-Version: 2.1\nName: llama_cpp_python\nVersion: {version}\n"
