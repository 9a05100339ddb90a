"""A sweep's results as files."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tokendial.lab.measures import mean
from tokendial.lab.sweep import Sweep

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def to_json(sweep: Sweep, model: str) -> str:
    """The whole sweep: what was asked, each setting's summary, and every reply."""
    settings = [
        {"dials": dials, "baseline": at == sweep.baseline, **asdict(sweep.summary(at))}
        for at, dials in enumerate(sweep.settings)
    ]
    document = {
        "version": 1,
        "model": model,
        "system": sweep.system,
        **{name: value for name, value in sweep.shape.items() if value},
        "dials": sweep.dials.model_dump(mode="json", exclude_unset=True),
        "settings": settings,
        "replies": _rows(sweep),
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def to_csv(sweep: Sweep) -> str:
    """One row a reply."""
    return rows_to_csv(_rows(sweep))


def rows_to_csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> str:
    """Safe to open in a spreadsheet. The byte order mark is how Excel learns that it is UTF-8."""
    file = io.StringIO()
    writer = csv.DictWriter(file, columns or list(next(iter(rows), ())))
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return "\ufeff" + file.getvalue()


def _rows(sweep: Sweep) -> list[dict[str, Any]]:
    rows = []
    for index, run in enumerate(sweep.runs):
        logprob, leaves = mean(run.logprobs), sweep.leaves(index)
        rows.append(
            {
                **sweep.settings[run.setting],
                "seed": sweep.seeds[run.seed] if run.seeded else None,
                "prompt": sweep.prompts[run.prompt],
                "reply": "".join(run.tokens),
                "finish": run.finish.reason if run.finish else "error" if run.error else None,
                "length": run.length,
                "logprob": None if logprob is None else round(logprob, 4),
                "repetition": round(run.repetition, 4),
                "looped": bool(run.loops),
                "leaves_baseline_at": None if leaves is None else leaves + 1,
                "error": run.error,
            }
        )
    return rows


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return value
