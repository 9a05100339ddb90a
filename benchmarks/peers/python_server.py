"""llama-cpp-python's own server, with its own arguments."""

import runpy

from benchmarks.peers.libraries import avoid_amx

if __name__ == "__main__":
    avoid_amx()
    runpy.run_module("llama_cpp.server", run_name="__main__")
