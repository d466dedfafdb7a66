"""One worker's HTTP interface."""

import asyncio
import json
import logging
import multiprocessing
import signal
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from fpad_sdk.errors import FpadError, ImageError, UnknownSensorError
from fpad_sdk.hosts.audit import AuditLog
from fpad_sdk.hosts.service import metrics, schema
from fpad_sdk.hosts.service.access import AccessControl
from fpad_sdk.hosts.service.balance import Balance
from fpad_sdk.hosts.service.body import BodyReader, describe
from fpad_sdk.hosts.service.refusal import Refusal
from fpad_sdk.hosts.service.scorer import Scorer
from fpad_sdk.hosts.service.settings import Settings

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25


def create_app(settings: Settings, copy: Path | None, audit: AuditLog | None, balance: Balance) -> FastAPI:
    """The application. It loads its engine when it starts.

    Args:
        copy: The supervisor's copy of the model, or None for the starter model.
    """

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.scorer, app.state.bodies = Scorer(settings, copy, audit), BodyReader(settings.max_body_bytes)
        app.state.balance = balance
        following = asyncio.create_task(_follow_supervisor(app.state.scorer, balance))
        yield
        following.cancel()
        app.state.scorer.close()

    app = FastAPI(
        title="fpad",
        summary="Fingerprint presentation attack detection.",
        version=version("fpad-sdk"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # OpenTelemetry's variables in the environment must not send requests' details anywhere.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys((Refusal, ValidationError, HTTPException), _refused),
    )
    app.post(
        "/v1/sensors/{id:path}/score",  # A reader's id may hold a slash.
        response_model=schema.Result,
        responses=schema.errors(),
        openapi_extra=schema.SCORE_REQUEST,
    )(score)
    app.get("/healthz", responses=schema.errors(403, 503), openapi_extra={"security": []})(health)
    app.get("/metrics", response_class=PlainTextResponse, name="metrics")(exposition)
    app.add_middleware(AccessControl, settings)
    app.add_middleware(metrics.CountRequests)
    # Middleware checks the token, so FastAPI doesn't know of it. It keeps the document that is changed here.
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}] if settings.token else []
    return app


async def score(request: Request) -> Response:
    """Score one capture: an image file, a fingerprint record or the reader's raw frame."""
    # Declared parameters would double the time that FastAPI adds to a request.
    state, sensor = request.app.state, request.path_params["id"]
    options = schema.ScoreOptions.model_validate(dict(request.query_params))
    state.scorer.check_room()
    async with state.bodies.read(request) as body:
        try:
            record = await state.scorer.score(body, request.headers.get("content-type", ""), sensor, options)
        except Exception as error:
            # Answered here: a traceback that travelled on would keep the capture alive in a reference cycle.
            response = _refusal_for(error).response()
            error.__traceback__ = None
            return response
    metrics.DECISIONS.labels(record["sensor"], record["decision"], record["reason"] or "").inc()
    headers = {"Connection": "close"} if state.scorer.queued and state.balance.should_shed() else None
    return Response(json.dumps(record), headers=headers, media_type="application/json")


async def health(request: Request) -> schema.Health:
    """Whether the service can give results."""
    scorer: Scorer = request.app.state.scorer
    scorer.check_audit_log()
    return schema.Health(status="ok", model=scorer.model)


async def exposition(request: Request) -> Response:
    """Prometheus metrics, summed over the workers."""
    return Response(metrics.exposition(request.app.state.scorer.model), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _refused(_request: Any, error: Exception) -> Response:
    return _refusal_for(error).response()


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case ImageError():
            return Refusal(422, str(error))
        case UnknownSensorError():
            return Refusal(404, str(error))
        case ValidationError():
            return Refusal(400, describe(error.errors()))
        case HTTPException():
            return Refusal(error.status_code, f"{error.detail}. See /openapi.json.", error.headers)
    # An exception's text may quote the capture, so the log gets only its type and its place.
    _log.error("Scoring raised %s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, str(error) if isinstance(error, FpadError) else "Scoring failed. See the server's log.")


async def _follow_supervisor(scorer: Scorer, balance: Balance) -> None:
    """Take up each model that it publishes, and stop if it is killed, so that no orphan holds the port."""
    while (supervisor := multiprocessing.parent_process()) and supervisor.is_alive():
        try:
            await scorer.follow_model()
        except Exception as error:
            _log.error("This worker can't load the new model, and keeps the old one: %s", error)
        balance.measure(scorer.busy_seconds)
        await asyncio.sleep(_POLL_SECONDS)
    signal.raise_signal(signal.SIGTERM)
