"""`tokendial doctor`: what is installed, what is usable, and why the rest is not."""

import importlib.metadata
import os
import platform
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokendial.commands import SUBCOMMANDS
from tokendial.engines import machine, registry
from tokendial.engines.catalog import Catalog
from tokendial.engines.models.inventory import FETCHERS, is_on_disk
from tokendial.engines.nvidia import cuda_version
from tokendial.settings import Parser, Settings, parse_with_settings
from tokendial.settings.flags import flag

# Each runs in a process of its own, since a broken native library can take the process with it.
PROBES = {
    "llama.cpp": """
import llama_cpp
device = "GPU" if llama_cpp.llama_supports_gpu_offload() else "CPU"
print(f"llama-cpp-python {llama_cpp.__version__}, on the {device}")
""",
    "transformers": """
import torch, transformers
device = "CUDA" if torch.cuda.is_available() else "MPS" if torch.mps.is_available() else "CPU"
print(f"transformers {transformers.__version__}, torch {torch.__version__}, on the {device}")
""",
    "lmdeploy": "import lmdeploy; print('lmdeploy', lmdeploy.__version__)",
}
PORTS = ("port", "api_port", "ws_port", "duplex_port", "tcp_port")


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str


def main(argv: list[str]) -> int:
    """Exits with 1 if the default model cannot run."""
    _, settings = parse_with_settings(Parser("tokendial doctor", SUBCOMMANDS["doctor"] + "."), argv)
    catalog = Catalog(settings)
    with ThreadPoolExecutor() as pool:
        engines = {found.name: found for found in pool.map(_engine, registry.engine_kinds())}
    models = list(_models(catalog, engines))
    _show(
        {
            "Machine": list(_machine(settings)),
            "Engines": list(engines.values()),
            "Models": models,
            "Ports": list(_ports(settings)),
        }
    )
    return 0 if models[0].ok else 1


def _machine(settings: Settings) -> Iterator[Finding]:
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("tokendial", "gradio"))
    yield Finding("Software", True, f"{', '.join(versions)}, Python {platform.python_version()}")
    system = f"{platform.system()} {platform.machine()}"
    room = f"{machine.usable_cores()} usable cores, {machine.free_memory() / 1e9:.1f} GB free"
    yield Finding("System", True, f"{system}, {room}")
    cuda = cuda_version()
    yield Finding("NVIDIA", True, f"a driver for CUDA {cuda[0]}.{cuda[1]}" if cuda else "no GPU")
    data = settings.data_dir.absolute()
    existing = next(folder for folder in (data, *data.parents) if os.path.exists(folder))  # noqa: PTH110
    if existing.is_dir() and os.access(existing, os.W_OK):
        yield Finding("Data", True, f"{data}, {shutil.disk_usage(existing).free / 1e9:.0f} GB free")
    else:
        yield Finding("Data", False, f"{data} cannot be written. Choose another --data-dir.")


def _engine(name: str) -> Finding:
    if obstacle := registry.engine_kinds()[name].obstacle():
        return Finding(name, False, obstacle.reason)
    if name not in PROBES:
        return Finding(name, True, "ready")
    probe = subprocess.run(
        [sys.executable, "-P", "-c", PROBES[name]], capture_output=True, text=True, errors="replace"
    )
    if not probe.returncode:
        return Finding(name, True, probe.stdout.strip().rpartition("\n")[2])
    cause = probe.stderr.strip().rpartition("\n")[2] or f"it crashed with {probe.returncode}"
    fix = "Run `tokendial build`." if name == "llama.cpp" else "Install it again."
    return Finding(name, False, f"It is installed, but does not load: {cause.rstrip('.')}. {fix}")


def _models(catalog: Catalog, engines: dict[str, Finding]) -> Iterator[Finding]:
    for model in catalog.listings():
        if not engines[model.engine].ok:
            yield Finding(model.id, False, f"its engine, {model.engine}, is not usable")
        elif model.engine not in FETCHERS:
            yield Finding(model.id, True, "served elsewhere; not contacted")
        elif is_on_disk(model.engine, model.source, catalog.options):
            yield Finding(model.id, True, "on disk, ready to load")
        else:
            yield Finding(model.id, True, "not ready on disk; `tokendial pull` fetches it")


def _ports(settings: Settings) -> Iterator[Finding]:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    for name in PORTS:
        if (port := getattr(settings, name)) in ("off", 0):
            continue
        try:
            socket.create_server((settings.host, port), family=family).close()
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            yield Finding(flag(name), False, f"{settings.host}:{port}: {reason}")
        else:
            yield Finding(flag(name), True, f"{settings.host}:{port} is free")


def _show(sections: dict[str, list[Finding]]) -> None:
    console = Console(width=None if sys.stdout.isatty() else 400, highlight=False)
    for title, findings in sections.items():
        table = Table.grid(padding=(0, 2), pad_edge=True)
        for _ in Finding._fields:
            table.add_column(overflow="fold")
        for name, ok, detail in findings:
            table.add_row(
                Text("ok", "green") if ok else Text("no", "red"), Text(name), Text(detail)
            )
        with console.capture() as drawn:
            console.print(Text(title, "bold"), table)
        if findings:
            print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")
