"""The container's remote view, over HTTP. It needs the extra `http`.

app.py        the requests and their answers: start reading here
endpoints.py  the @remote methods, and how JSON becomes their arguments
tickets.py    the calls that clients may still ask about
server.py     all that on a port
"""

from reference_impl.remote_view.app import RemoteView
from reference_impl.remote_view.server import RemoteServer

__all__ = ["RemoteServer", "RemoteView"]
