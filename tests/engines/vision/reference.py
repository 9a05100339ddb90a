"""What transformers itself makes of a conversation with pictures, in one pass."""

import numpy as np
import torch
import transformers

from tokendial.core import Request, Scoring
from tokendial.engines.transformers.vision import load_processor


class Reference:
    def __init__(self, folder):
        loader = transformers.AutoModelForImageTextToText
        self.model = loader.from_pretrained(folder, dtype=torch.float32)
        self.processor = load_processor(folder, self.model.config)

    @torch.no_grad()
    def __call__(self, messages, **options):
        """The prompt's ids, and the log-probabilities before each of its last four tokens."""
        turns = [
            {
                "role": m.role,
                "content": [{"type": "image"}] * len(m.images)
                + [{"type": "text", "text": m.content}],
            }
            for m in messages
        ]
        text = self.processor.apply_chat_template(turns, add_generation_prompt=True)
        images = [[image.pixels() for message in messages for image in message.images]]
        inputs = self.processor(text=[text], images=images, return_tensors="pt", **options)
        rows = self.model(**inputs).logits[0, -5:-1]
        return inputs["input_ids"][0].tolist(), rows.log_softmax(-1).numpy()


def scored(engine, prompt, **fields):
    """The same, from one of our engines."""
    request = Request(prompt, score=Scoring(last=4, logits=True), prefill_only=True, **fields)
    reply = engine.stream(request).reply()
    rows = torch.from_numpy(reply.scores.logits).log_softmax(-1).numpy()
    return list(reply.started.prompt_ids), rows


def distance(ours, theirs):
    return float(np.abs(ours - theirs[:, : ours.shape[1]]).max())
