"""One worker's HTTP interface."""

import asyncio
import logging
import traceback
from functools import partial
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fpad_sdk.errors import FpadError, ImageError, UnknownSensorError
from fpad_sdk.hosts.service import schema
from fpad_sdk.hosts.service.access import AccessControl
from fpad_sdk.hosts.service.body import BodyReader, describe, question_in
from fpad_sdk.hosts.service.connection import on_its_connection
from fpad_sdk.hosts.service.metrics import Metrics
from fpad_sdk.hosts.service.refusal import Refusal, json_response
from fpad_sdk.hosts.service.scorer import Scorer
from fpad_sdk.hosts.service.settings import MEGABYTE, ServiceSettings
from fpad_sdk.hosts.service.shadow import Shadow

_log = logging.getLogger(__name__)


def create_app(settings: ServiceSettings, scorer: Scorer, shadow: Shadow | None, metrics: Metrics) -> ASGIApp:
    """The application, inside its middleware."""
    bodies = BodyReader(settings.max_body * MEGABYTE)
    app = FastAPI(
        title="fpad",
        summary="Fingerprint presentation attack detection.",
        version=version("fpad-sdk"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # OpenTelemetry's variables in the environment must not send requests' details anywhere.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers=dict.fromkeys((Refusal, ValidationError, HTTPException), _refused),
    )

    @app.post(
        "/v1/sensors/{id:path}/score",  # A reader's id may hold a slash.
        response_model=schema.CaptureAnswer,
        responses=schema.errors(),
        openapi_extra=schema.SCORE_REQUEST,
    )
    async def score(request: Request) -> Response:
        """Score an image file, a fingerprint record, the reader's raw frame, or the frames of one touch."""
        # Declared parameters would double the time that FastAPI adds to a request.
        options = schema.ScoreOptions.model_validate(dict(request.query_params))
        sensor, request_id = request.path_params["id"], uuid4().hex
        try:
            scorer.check_room()
            async with bodies.read(request) as body:
                read = partial(question_in, body, request.headers.get("content-type", ""), sensor, options.finger)
                question, record = await scorer.score(read, options.device, request_id)
        except Exception as error:
            refusal = _refusal_for(error)
            error.__traceback__ = None  # It would keep the capture alive in a reference cycle.
            if refusal.status != 503:
                await asyncio.to_thread(scorer.record_refusal, refusal, sensor, options.device, request_id)
            return refusal.response(request_id)
        metrics.decisions.labels(record["sensor"], record["decision"], record["reason"] or "").inc()
        if shadow:  # After the answer has gone out.
            asyncio.get_running_loop().call_soon(shadow.offer, question, len(body), record)
        return json_response(record)

    @app.get("/v1/sensors", responses=schema.errors(401, 403))
    async def sensors() -> schema.Readers:
        """The readers that the model is onboarded for."""
        model = scorer.model
        readers = [
            schema.Reader(
                id=key, name=one.name, width=one.width, height=one.height, dpi=one.dpi, validated=key in model.validated
            )
            for key, one in sorted(model.readers.items())
        ]
        return schema.Readers(model=model.digest, sensors=readers)

    @app.get("/healthz", responses=schema.errors(403, 503), openapi_extra={"security": []})
    def health() -> schema.Health:
        """Whether the service can give results."""
        scorer.check_audit_log()
        return schema.Health(status="ok", model=scorer.model.digest)

    @app.get("/metrics", response_class=PlainTextResponse, name="metrics")
    async def exposition() -> Response:
        """Prometheus metrics, summed over the workers."""
        return Response(metrics.exposition(scorer.model.digest), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    # Middleware checks the token, so FastAPI doesn't know of it. It keeps the document that is changed here.
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}] if settings.token else []
    return metrics.count_requests(on_its_connection(AccessControl(app, settings)))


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
