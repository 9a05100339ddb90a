"""The settings that the page reads. They import no Gradio, so `--help` is quick."""
