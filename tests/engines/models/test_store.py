import errno
import json
import shutil
import subprocess
import sys

import pytest

from tokendial.core.errors import ModelError
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.store import build_once
from tokendial.engines.progress import silent

APP = """
import json, sys
from tokendial.engines import EngineOptions
from tokendial.engines.models.gguf import fetch_gguf

def report(progress):
    if progress.fraction and not wrote:
        wrote.append(True)
        print("writing", flush=True)
        sys.stdin.readline()
    elif not wrote:
        print(progress.step, flush=True)

wrote = []
path = fetch_gguf(sys.argv[1], EngineOptions(data_dir=sys.argv[2]), report)
print(json.dumps({"path": str(path), "wrote": bool(wrote), "modules": list(sys.modules)}))
"""


def start_app(model, options):
    """A process that converts the model, and pauses after the first tensor until it is told."""
    command = [sys.executable, "-c", APP, str(model), str(options.data_dir)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def wait_for(app, line):
    assert f"{line}\n" in iter(app.stdout.readline, "")


def finish(app):
    return json.loads(app.communicate("\n")[0].splitlines()[-1])


def stored(options):
    return [path for path in options.data_dir.glob("models/*/*") if path.suffix != ".lock"]


def test_two_apps_on_one_data_folder_convert_once_and_without_torch(tiny, options):
    with start_app(tiny, options) as first:
        wait_for(first, "writing")
        with start_app(tiny, options) as second:
            wait_for(second, "Converting")
            one, other = finish(first), finish(second)
    assert one["path"] == other["path"]
    assert (one["wrote"], other["wrote"]) == (True, False)
    assert not {"torch", "transformers"} & set(one["modules"])


def test_a_killed_conversion_publishes_nothing_and_the_next_one_cleans_up(tiny, options):
    with start_app(tiny, options) as app:
        wait_for(app, "writing")
        app.kill()
    assert [path.suffix for path in stored(options)] == [".partial"]
    path = fetch_gguf(str(tiny), options, silent)
    assert stored(options) == [path]


def test_ctrl_c_in_a_conversion_leaves_nothing(tiny, options):
    def interrupt(progress):
        if progress.fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch_gguf(str(tiny), options, interrupt)
    assert stored(options) == []


def test_a_changed_model_is_converted_again_and_replaces_only_its_own_kind(tiny, options):
    old, other = (fetch_gguf(f"{tiny}#{kind}", options, silent) for kind in ("f16", "bf16"))
    (tiny / "chat_template.jinja").write_text("{{ messages }}", "utf-8")
    new = fetch_gguf(f"{tiny}#f16", options, silent)
    assert new != old
    assert set(stored(options)) == {new, other}


def test_a_conversion_that_cannot_fit_is_refused_first(tiny, options, monkeypatch):
    usage = shutil.disk_usage(tiny)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(ModelError, match="Make room, or point --data-dir"):
        fetch_gguf(str(tiny), options, silent)
    assert stored(options) == []


def test_a_disk_that_fills_up_is_named_and_nothing_is_left(options):
    def fill(draft):
        draft.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ModelError, match=r"is full\. Make room"):
        build_once(options.data_dir / "models" / "m" / "1-f16.gguf", fill, "Converting", silent)
    assert stored(options) == []


def test_a_data_folder_that_cannot_be_written_is_named(tiny, options):
    options.data_dir.write_bytes(b"a file")
    with pytest.raises(ModelError, match=r"Cannot write to.*--data-dir"):
        fetch_gguf(str(tiny), options, silent)
