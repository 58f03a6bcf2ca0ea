"""Text and boxes in the dashboard's look."""

from typing import Any, TypeVar

import panel as pn
from markupsafe import Markup

Layout = TypeVar("Layout", pn.Row, pn.Column)
STYLE = """
p { margin: 0 0 5px; }
h2 { margin: 0 0 2px; font-size: 19px; }
h3 { margin: 8px 0 2px; font-size: 14px; }
.caption { color: #52606d; font-size: 12px; line-height: 1.3; margin: 2px 0 0; }
.lead { font-size: 16px; line-height: 1.35; }
.notice { background: #fff4d6; padding: 6px 10px; }
.verdict { list-style: none; padding: 0; margin: 0; font-size: 12.5px; line-height: 1.3; }
.verdict li { border-left: 3px solid #d9dee3; padding: 2px 6px; margin: 2px 0; }
.verdict .warning { border-color: #e69f00; background: #fff4d6; }
b, h2, h3 { font-weight: bold; }
table { border-collapse: collapse; font-size: 12px; width: 100%; }
th, td { text-align: left; padding: 2px 10px 2px 0; border-bottom: 1px solid #edf0f2; }
"""


def html(content: Markup | None = None, **options: Any) -> pn.pane.HTML:
    options = {"sizing_mode": "stretch_width", "margin": (0, 6)} | options
    return pn.pane.HTML(str(content or ""), stylesheets=[STYLE], disable_math=True, **options)


def stretch(layout: type[Layout], *items: Any, **options: Any) -> Layout:
    return layout(*items, sizing_mode="stretch_width", **options)
