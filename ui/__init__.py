"""The Gradio page. `page.build_page` is the way in; `options` imports no Gradio."""
