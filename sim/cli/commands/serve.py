"""`beanlab serve`"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from sim.errors import InputError
from sim.userfiles import import_file

TRY_THE_EXAMPLE = """Try: curl -i {url}/AsyncReports/order -d '{{"customer": "Ada", "pages": 1000}}'"""


def serve(
    file: Annotated[
        Path | None, typer.Argument(help="A Python file of beans. Without it, the example report service.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    pool_size: Annotated[int, typer.Option(min=1, help="Workers.")] = 16,
    queue: Annotated[int, typer.Option(min=0, help="Waiting places.")] = 100,
    overflow: Annotated[
        Literal["reject", "block", "caller-runs", "spill"], typer.Option(help="reject answers 503.")
    ] = "reject",
    expiry: Annotated[int, typer.Option(min=1, help="Seconds for which a result is kept.")] = 300,
    store: Annotated[Path | None, typer.Option(help="The SQLite file. Without it, a temporary one.")] = None,
) -> None:
    """Serve the @remote methods of some beans over HTTP, until Ctrl-C."""
    from sim.studies.live import require_http

    require_http()
    from reference_impl import Container, DeploymentError, StoreError
    from reference_impl.examples import SCHEMA, AsyncReports, BatchReports
    from reference_impl.remote_view import RemoteServer, RemoteView

    try:
        beans, schema = ([AsyncReports, BatchReports], SCHEMA) if file is None else _beans_in(file)
        container = Container(
            *beans, pool_size=pool_size, queue=queue, overflow=overflow, store=store, schema=schema
        )
        try:
            with RemoteServer(RemoteView(container, expiry=expiry), host, port) as server:
                lines = [f"Serving at {server.url} until Ctrl-C."]
                lines += [f"  POST {path}" for path in server.view.endpoints]
                lines += [TRY_THE_EXAMPLE.format(url=server.url)] * (file is None)
                lines += ["Whoever can reach this address can make these calls."] * (not server.is_local)
                with suppress(KeyboardInterrupt):
                    print("\n".join(lines), flush=True)
                    server.wait()
                if busy := container.counts().busy:
                    print(f"Waiting for the running jobs ({busy}). Ctrl-C again abandons them.", flush=True)
                container.pool.shut(drain=False)  # now, so that blocked callers still get their answer
        finally:
            container.close(drain=False)
    except (DeploymentError, StoreError) as error:
        raise InputError(str(error)) from None


def _beans_in(file: Path) -> tuple[list[type], str]:
    """The beans that the file defines or imports, and its SCHEMA if it has one."""
    from reference_impl.marks import marks_of

    sys.path.insert(0, str(file.absolute().parent))  # as `python FILE` does
    names = vars(import_file(file, "served_beans"))
    beans = dict.fromkeys(it for it in names.values() if isinstance(it, type) and "kind" in marks_of(it))
    if not beans:
        raise InputError(f"{file} has no bean. Mark a class with @stateless, and its methods with @remote.")
    return list(beans), names.get("SCHEMA", "")
