"""Makes `lmdeploy.turbomind`, the part that needs a GPU, import as our stand-in."""

import importlib.util
import sys
from pathlib import Path


class StandIn:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in ("lmdeploy.turbomind", "lmdeploy.turbomind.supported_models"):
            return None
        file = Path(__file__).parents[1] / "turbomind.py"
        return importlib.util.spec_from_file_location(name, file, submodule_search_locations=[])


sys.meta_path.insert(0, StandIn)
