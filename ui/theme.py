"""Points Gradio's own components at the colours in `static/base.css`."""

import gradio as gr
from gradio.themes import Font, LocalFont

_BOTH_MODES = {
    "body_text_color": "var(--td-ink)",
    "body_text_color_subdued": "var(--td-muted)",
    "background_fill_primary": "var(--td-raised)",
    "background_fill_secondary": "var(--td-sunken)",
    "border_color_primary": "var(--td-line)",
    "border_color_accent": "var(--td-accent)",
    "color_accent_soft": "var(--td-accent-soft)",
    "link_text_color": "var(--td-accent)",
    "block_background_fill": "transparent",
    "block_border_width": "0px",
    "block_shadow": "none",
    "block_title_text_color": "var(--td-ink)",
    "block_info_text_color": "var(--td-muted)",
    "input_background_fill": "var(--td-raised)",
    "input_border_color": "var(--td-line-strong)",
    "input_border_color_focus": "var(--td-accent)",
    "input_border_width": "1px",
    "input_placeholder_color": "var(--td-muted)",
    "input_shadow": "none",
    "input_shadow_focus": "0 0 0 3px var(--td-accent-soft)",
    "slider_color": "var(--td-accent)",
    "checkbox_background_color": "var(--td-raised)",
    "checkbox_background_color_selected": "#0d7468",
    "checkbox_border_color": "var(--td-line-strong)",
    "button_primary_background_fill": "var(--td-accent)",
    "button_primary_text_color": "var(--td-on-accent)",
}


def theme() -> gr.themes.Base:
    """Its fonts are ones that Gradio serves itself, so the page needs no network."""
    chinese = map(Font, ("PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC"))
    base = gr.themes.Base(
        primary_hue="teal",
        secondary_hue="teal",
        neutral_hue="stone",
        font=[LocalFont("IBM Plex Sans"), *chinese, Font("sans-serif")],
        font_mono=[LocalFont("IBM Plex Mono"), Font("ui-monospace"), Font("monospace")],
    )
    return base.set(
        # These two paint the page before our styles arrive, so they cannot be variables.
        body_background_fill="#fbfaf7",
        body_background_fill_dark="#151817",
        color_accent="var(--td-accent)",
        input_radius="8px",
        **_BOTH_MODES,
        **{f"{name}_dark": value for name, value in _BOTH_MODES.items()},
    )
