"""Keep the browser to this server.

Importing this puts the policy on every response of the process. `panel serve` shows its login page
before it runs the app, so with a login it needs `--setup dashboards/offline.py`.
"""

from asyncio import Future

import panel as pn
from bokeh.settings import settings
from panel.io.location import Location
from panel.io.resources import get_dist_path
from tornado.web import RequestHandler

# Bokeh and Panel write inline scripts and styles, and compile code in the browser.
POLICY = (
    "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "form-action 'self'; base-uri 'self'"
)
_flush = RequestHandler.flush


def _flush_with_policy(self: RequestHandler, include_footers: bool = False) -> Future[None]:
    self.set_header("Content-Security-Policy", POLICY)
    return _flush(self, include_footers)


# `panel serve` gives an app no hook for headers, and its first request is already under way.
RequestHandler.flush = _flush_with_policy  # type: ignore[method-assign]
settings.resources = "server"  # whatever BOKEH_RESOURCES says


def use_own_stylesheets() -> None:
    """Panel turns its stylesheets away from its CDN only when it writes a session's HTML.

    Bokeh drops a session whose browser takes over 15 s to connect, and the websocket then makes
    another, for which no HTML is written.
    """
    if pn.state.curdoc:
        pn.state.curdoc.template_variables["dist_url"] = get_dist_path()


class FixedLocation(Location):
    def _sync_pathname(self) -> None:  # type: ignore[override]
        """Panel's would move the stylesheets mid-session, and plots would raise as they close."""
