"""Finding the process in which a model runs."""

import psutil

from tokendial.engines.isolation.link import SERVER


def model_processes(source, app=None):
    """Those of a source, under an app's process or our own. Their supervisors are left out."""
    found = []
    for process in (app or psutil.Process()).children(recursive=True):
        try:
            words = process.cmdline()
        except psutil.Error:
            continue
        if words[3:4] == [SERVER] and words[-1].endswith(str(source)):
            found.append(process)
    return found


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
