"""transformers on a GPU, checked and timed against `generate()`: `python -m benchmarks.gpu`.

It downloads nothing: the model has random weights. Prints Markdown, and exits with 1 if the logits
differ by more than rounding explains.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers

from benchmarks.harness.contest import HEADER, Comparison, in_turn
from tokendial.core import Scoring
from tokendial.engines import Engine
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions
from tokendial.engines.transformers.device import choose_devices, choose_dtype

SHAPE = {
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
"""With 16 layers, that of Llama 3.2 1B: 1.24 billion parameters."""
STREAMS, PROMPT_LENGTH, CHECKED_TOKENS = 8, 48, 8
TOLERANCE = {2: 0.25, 4: 0.002}
"""By bytes to a number, as a share of the logits' standard deviation. A wrong row is off by 5."""
Dials = dict[str, Any]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=128, help="in each reply")
    parser.add_argument("--repeats", type=int, default=3, help="rounds, after one to warm up")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        settings = {"device": args.device, "dtype": args.dtype, "data_dir": folder, "context": 1024}
        options = CatalogOptions(model=[f"transformers:{folder}"], speculate=False, **settings)
        device = choose_devices(options)[0]
        model = random_model(Path(folder), args.layers, device, choose_dtype(options, device))
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        setting = f"{model.num_parameters() / 1e9:.2f}B, {model.dtype}, {name}"
        with closing(Catalog(options)) as catalog:
            engine = catalog.load()
            worst, allowed = difference(engine, model), TOLERANCE[model.dtype.itemsize]
            print(f"Logits differ by {worst:.2g} deviations at most; {allowed} is allowed.\n")
            print(HEADER)
            for streams in (1, STREAMS):
                for top_k in (40, 0):
                    dials = {"temperature": 0.8, "top_p": 0.95, "top_k": top_k}
                    work = streams, args.tokens, dials
                    contenders = {
                        "ours": partial(our_speed, engine, *work),
                        "peer": partial(their_speed, model, *work),
                    }
                    a, b = in_turn(contenders, args.repeats).values()
                    row = f"{streams} at once, top_k {top_k or 'off'}"
                    print(Comparison(row, setting, a, "generate()", b), flush=True)
    return int(not worst <= allowed)


def random_model(folder: Path, layers: int, device: torch.device, dtype: torch.dtype) -> Any:
    """Saved with a tokenizer that has a token for each byte."""
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    config = transformers.LlamaConfig(num_hidden_layers=layers, **SHAPE)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    model.save_pretrained(folder)
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.ByteLevelBPETokenizer({c: id for id, c in enumerate(letters)}, [])
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def prompts(count: int, round: object) -> list[str]:
    """All equally long, so that `generate()` needs no padding, and with no prefix in common."""
    openings = (f"{hash((round, stream)) % 10**8:08} " for stream in range(count))
    return [(opening * PROMPT_LENGTH)[:PROMPT_LENGTH] for opening in openings]


def difference(engine: Engine, model: Any) -> float:
    """Of a batch's probabilities as it is written, and of whole rows as they are scored."""
    texts, worst = prompts(STREAMS, -1), []
    dials = {"max_tokens": CHECKED_TOKENS, "ignore_eos": True, "top_k": 40, "seed": 1}
    for text, reply in zip(texts, engine.generate(texts, logprobs=5, **dials), strict=True):
        assert reply.started
        theirs = logits_along(model, list(reply.started.prompt_ids), reply.ids)
        scoring = Scoring(last=CHECKED_TOKENS, logits=True)
        scores = engine.generate(
            text, reply_start=reply.ids, score=scoring, prefill_only=True
        ).scores
        assert scores and scores.logits is not None
        gaps = [np.abs(scores.logits - theirs.numpy()).max()]
        for token, row in zip(reply.tokens, theirs.log_softmax(1), strict=True):
            gaps += [abs(other.logprob - row[other.id].item()) for other in token.alternatives]
        worst.append(np.max(gaps) / theirs.std().item())
    return float(np.max(worst))


def logits_along(model: Any, prompt: list[int], reply: list[int]) -> torch.Tensor:
    """`generate()` is made to write our reply, so that a near-tie does not part the two."""
    made = model.generate(
        **_batch(model, [prompt]),
        max_new_tokens=len(reply),
        do_sample=False,
        prefix_allowed_tokens_fn=lambda _, ids: [reply[len(ids) - len(prompt)]],
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.cat(made.logits).float().cpu()


def our_speed(engine: Engine, streams: int, tokens: int, dials: Dials, round: int) -> float:
    texts, started = prompts(streams, (streams, dials["top_k"], round)), time.perf_counter()
    replies = engine.generate(texts, max_tokens=tokens, ignore_eos=True, **dials)
    return sum(len(reply.ids) for reply in replies) / (time.perf_counter() - started)


def their_speed(model: Any, streams: int, tokens: int, dials: Dials, round: int) -> float:
    batch = _batch(model, [list(text.encode()) for text in prompts(streams, round)])
    started = time.perf_counter()
    length = {"max_new_tokens": tokens, "min_new_tokens": tokens}
    model.generate(**batch, **length, **dials, do_sample=True).cpu()
    return streams * tokens / (time.perf_counter() - started)


def _batch(model: Any, rows: list[list[int]]) -> dict[str, Any]:
    ids = torch.tensor(rows, device=model.device)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "pad_token_id": 0}


if __name__ == "__main__":
    sys.exit(main())
