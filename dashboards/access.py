"""Who may see the data. `panel serve` listens on every interface, so the app must decide."""

from typing import Any

import panel as pn

from hyperviz.cli.server import is_loopback

# A proxy on this machine makes every visitor look local, and gives itself away by these.
_FORWARDED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip")


def may_see_data() -> bool:
    """Admit someone logged in, or a browser on this machine that addressed it as such.

    The host name matters because a hostile site can point its own name at 127.0.0.1.
    """
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    if context is None:
        return True  # the server warming up, with no browser
    if pn.state.user not in (None, "guest"):
        return True
    # The wrapper's headers can come from a token that the client wrote; these are the connection's.
    request = context.request._request
    forwarded = any(name in request.headers for name in _FORWARDED)
    return not forwarded and is_loopback(request.remote_ip) and is_loopback(request.host_name)
