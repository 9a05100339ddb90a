"""The chat demo that Gradio's guide leads to, over either library.

Neither library's model object can serve two threads at once, so visitors take turns, which is
also Gradio's default.
"""

import argparse
import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import gradio as gr

from benchmarks.peers.libraries import Generate, avoid_amx


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("library", "model", "--dtype", "--host"):
        parser.add_argument(name)
    for name in ("--threads", "--tokens", "--port"):
        parser.add_argument(name, type=int)
    parser.add_argument("--dials", type=json.loads)
    args = parser.parse_args()

    if args.library == "llama.cpp":
        from llama_cpp import Llama

        avoid_amx()
        threads = {"n_threads": args.threads, "n_threads_batch": args.threads}
        best = {"flash_attn": True, "use_mmap": False, "verbose": False}
        llama = Llama(args.model, n_ctx=4096, **best, **threads)

        def pieces(messages: list) -> Iterator[str]:
            endless = {"max_tokens": args.tokens, "logit_bias": {llama.token_eos(): -100}}
            chunks = llama.create_chat_completion(
                messages, stream=True, min_p=0, **endless, **args.dials
            )
            return (chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    else:
        from transformers import TextIteratorStreamer

        model = Generate(args.model, args.dtype, args.threads)
        worker = ThreadPoolExecutor(1)  # a thread for each reply would start an OpenMP pool each

        def pieces(messages: list) -> Iterator[str]:
            streamer = TextIteratorStreamer(model.tokenizer, skip_prompt=True)
            run = worker.submit(model.run, messages, streamer, args.tokens, **args.dials)
            run.add_done_callback(Future.result)  # which logs a failure
            return streamer

    def answer(message: str, history: list) -> Iterator[str]:
        text = ""
        for piece in pieces([{"role": "user", "content": message}]):
            if piece:
                yield (text := text + piece)

    gr.ChatInterface(answer).launch(server_name=args.host, server_port=args.port, ssr_mode=False)


if __name__ == "__main__":
    main()
