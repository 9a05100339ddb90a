"""Starting the peers, and finding their Python packages."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import httpx

from tests.support import programs

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
HOST = "127.0.0.1"
CONTEXT = 1024
TRITON_INPUTS = {
    "vllm": {
        "STRING": ["sampling_parameters"],
        "BOOL": ["return_finish_reason", "return_num_input_tokens", "return_num_output_tokens"],
    },
    "tensorrt": {
        "STRING": ["stop_words"],
        "INT32": ["max_tokens", "end_id", "top_k"],
        "UINT64": ["seed"],
        "FP32": [
            "temperature",
            "top_p",
            "repetition_penalty",
            "presence_penalty",
            "frequency_penalty",
        ],
    },
}
TRITON_OUTPUTS = {
    "STRING": ["text_output", "finish_reason"],
    "UINT32": ["num_input_tokens", "num_output_tokens"],
}


def packages_of(tool):
    """The site-packages of a tool's environment, which lean on ours for the rest."""
    folder = Path(programs.tool_python(tool)).parents[1]
    return Path(sysconfig.get_path("purelib", vars={"base": folder}))


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition):
    """Its value, once it has one. pytest's own limit ends a wait that never would."""
    while not (value := condition()):
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def running(command, ready_url, log, **environment):
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )

    def ready():
        assert process.poll() is None, log.read_text("utf-8", errors="replace")[-3000:]
        with contextlib.suppress(httpx.TransportError):
            return client.get(ready_url).is_success

    try:
        with httpx.Client(trust_env=False) as client:
            eventually(ready)
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def llama_server(gguf, key, folder, *flags):
    port = free_port()
    command = [programs.llama_server(), "--model", gguf, "--alias", "small", "--api-key", key]
    command += ["--host", HOST, "--port", port, "--no-webui", "--threads", 1]
    command += ["--parallel", 2, "--ctx-size", 2 * CONTEXT, *flags]
    with running(command, f"http://{HOST}:{port}/health", folder / "llama-server.log"):
        yield f"http://{HOST}:{port}"


@contextlib.contextmanager
def lmdeploy_proxy(folder):
    port = free_port()
    command = [sys.executable, "-P", "-m", "lmdeploy", "serve", "proxy", "--disable-cache-status"]
    command += ["--server-name", HOST, "--server-port", port]
    with running(command, f"http://{HOST}:{port}/v1/models", folder / "proxy.log"):
        yield f"http://{HOST}:{port}"


@contextlib.contextmanager
def triton_server(folder, **environment):
    packages = packages_of("triton")
    home = packages / "pytriton" / "tritonserver"
    stub = next((home / "python_backend_stubs" / sysconfig.get_python_version()).iterdir())
    backend = folder / "backends" / "python"
    backend.mkdir(parents=True)
    for file in (stub, *(home / "backends" / "python").glob("*.*")):
        (backend / file.name).symlink_to(file)
    for name, inputs in TRITON_INPUTS.items():
        model = folder / "models" / name
        (model / "1").mkdir(parents=True)
        shutil.copy(HERE / "triton_model.py", model / "1" / "model.py")
        (model / "config.pbtxt").write_text(_triton_config(inputs), "utf-8")
    port = free_port()
    command = [home / "bin" / "tritonserver", f"--model-repository={folder / 'models'}"]
    command += [f"--backend-directory={backend.parent}", "--exit-timeout-secs=5"]
    command += [f"--http-address={HOST}", f"--http-port={port}"]
    command += ["--allow-grpc=false", "--allow-metrics=false", "--allow-vertex-ai=false"]
    with running(
        command,
        f"http://{HOST}:{port}/v2/health/ready",
        folder / "triton.log",
        LD_LIBRARY_PATH=os.pathsep.join(
            [sysconfig.get_config_var("LIBDIR"), str(packages / "nvidia_pytriton.libs")]
        ),
        # Its embedded Python takes its packages from the first `python3` on the path.
        PATH=os.pathsep.join([str(Path(programs.tool_python("triton")).parent), os.defpath]),
        PYTHONPATH=str(ROOT),
        TOKENDIAL_TEST_SITE=sysconfig.get_path("purelib"),
        **environment,
    ):
        yield f"http://{HOST}:{port}"


def _triton_config(inputs):
    def tensors(section, by_type, more=""):
        return [
            f'{section} {{ name: "{name}" data_type: TYPE_{kind} dims: [-1] {more} }}'
            for kind, names in by_type.items()
            for name in names
        ]

    shared = {"STRING": ["text_input"], "BOOL": ["stream", "exclude_input_in_output"]}
    return "\n".join(
        [
            'backend: "python"',
            "model_transaction_policy { decoupled: true }",
            "instance_group { kind: KIND_CPU }",
            *tensors("input", shared),
            *tensors("input", inputs, "optional: true"),
            *tensors("output", TRITON_OUTPUTS),
        ]
    )
