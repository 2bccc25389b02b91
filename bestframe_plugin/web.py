"""The web server that runs both the service and the review page."""

import uvicorn
from starlette.types import ASGIApp


def web_server(app: ASGIApp, stop_seconds: int) -> uvicorn.Server:
    """It logs no request, since an address may hold a secret. At a stop it waits this long for those that it has."""
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        workers=1,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a load balancer's 60 s, which would otherwise reuse a closing connection
        timeout_graceful_shutdown=stop_seconds,
    )
    return uvicorn.Server(config)
