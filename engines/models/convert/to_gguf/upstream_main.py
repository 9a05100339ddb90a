"""Runs llama.cpp's converter, with some keys of ours added to the file that it writes.

Run as a script: `upstream_main.py PACKAGE KEYS FOLDER FLAG...`. It imports nothing of Tokendial's.
"""

import importlib
import json
import runpy
import sys
from pathlib import Path
from typing import Any


def main(package: Path, notes: dict[str, str]) -> None:
    sys.path[:0] = [str(package), str(package / "gguf-py")]
    from gguf import GGUFWriter  # the converter's own copy, which is newer than the released one

    write_header = GGUFWriter.write_header_to_file

    def write_header_with_notes(writer: GGUFWriter, *arguments: Any, **keywords: Any) -> None:
        for key, value in notes.items():
            writer.add_string(key, value)
        write_header(writer, *arguments, **keywords)

    GGUFWriter.write_header_to_file = write_header_with_notes  # type: ignore[assignment,method-assign]
    if "--mmproj" not in sys.argv and _writes_draft_layers(Path(sys.argv[1])):
        # Nothing here runs them, and it fails on a fine-tuned model that was saved without them.
        sys.argv.append("--no-mtp")
    runpy.run_path(str(package / "convert_hf_to_gguf.py"), run_name="__main__")


def _writes_draft_layers(folder: Path) -> bool:
    conversion = importlib.import_module("conversion")
    config = conversion.ModelBase.load_hparams(folder, is_mistral_format=False)
    architecture = conversion.get_model_architecture(config, conversion.ModelType.TEXT)
    return bool(conversion.get_model_class(architecture).supports_mtp_export)


if __name__ == "__main__":
    main(Path(sys.argv.pop(1)), json.loads(sys.argv.pop(1)))
