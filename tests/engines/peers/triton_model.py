"""A model for Triton's Python backend, with the inputs and outputs of vLLM or of TensorRT-LLM.

Those two need a GPU, so the tokens come from llama.cpp.
"""

import json
import os
import site
import threading

import numpy as np
import triton_python_backend_utils as triton

site.addsitedir(os.environ["TOKENDIAL_TEST_SITE"])

from tests.engines.peers.journal import record
from tests.support.models import SMALL
from tokendial.core import Request, Sampling
from tokendial.core.events import Finish, Started, Token
from tokendial.engines import open_engine

FAILING_SEED = 666


class TritonPythonModel:
    def initialize(self, arguments):
        data = os.environ["TOKENDIAL_TEST_DATA"]
        self.model = open_engine(f"llama.cpp:{SMALL}", data_dir=data, context=1024, threads=1)

    def finalize(self):
        self.model.close()

    def execute(self, requests):
        for request in requests:
            assert request.parameters() == "{}", "a field was none of the model's inputs"
            inputs = {tensor.name(): tensor.as_numpy().ravel() for tensor in request.inputs()}
            sender = request.get_response_sender()
            threading.Thread(target=self.answer, args=(inputs, sender)).start()

    def answer(self, inputs, sender):
        try:
            assert inputs.pop("stream")[0] and inputs.pop("exclude_input_in_output")[0]
            self.generate(inputs.pop("text_input")[0].decode(), inputs, sender)
        except Exception as error:
            sender.send(triton.InferenceResponse(error=triton.TritonError(str(error))))
        sender.send(flags=triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def generate(self, prompt, inputs, sender):
        vllm = "sampling_parameters" in inputs
        dials, stops, skip = read_vllm(inputs) if vllm else read_tensorrt(inputs)
        stream = self.model.stream(Request(prompt, Sampling(**dials), skip_special_tokens=skip))
        stream.on_end(lambda end: record(generated=end.usage.completion_tokens, **dials))
        text = ""

        def send(piece, tokens=1, reason=None):
            outputs = {"text_output": np.array([piece.encode()], dtype=object)}
            if vllm:
                outputs["finish_reason"] = np.array([str(reason)], dtype=object)
                outputs["num_input_tokens"] = np.array(prompt_tokens, dtype=np.uint32)
                outputs["num_output_tokens"] = np.array([tokens], dtype=np.uint32)
            sender.send(triton.InferenceResponse([triton.Tensor(*o) for o in outputs.items()]))

        for event in stream:
            if sender.is_cancelled():
                return
            if isinstance(event, Started):
                prompt_tokens = len(event.prompt_ids)
            elif isinstance(event, Token):
                if text and dials["seed"] == FAILING_SEED:
                    raise RuntimeError("the model broke")
                text += event.text
                if any(stop in text for stop in stops):
                    send(event.text, reason="stop")
                    return
                send(event.text)
            elif isinstance(event, Finish) and event.end_token:
                send("" if skip else event.end_token.piece.decode(), reason="stop")
            elif isinstance(event, Finish) and vllm:
                send("", tokens=0, reason="length")


def read_vllm(inputs):
    dials = json.loads(inputs["sampling_parameters"][0])
    assert dials.pop("include_stop_str_in_output")
    del dials["stop_token_ids"]
    return dials, dials.pop("stop"), dials.pop("skip_special_tokens")


def read_tensorrt(inputs):
    stops = [word.decode() for word in inputs.pop("stop_words", [])]
    inputs.pop("end_id", None)
    dials = {name: value[0].item() for name, value in inputs.items()}
    assert dials["temperature"] > 0
    return dials, stops, True
