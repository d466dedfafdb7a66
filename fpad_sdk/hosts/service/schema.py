"""The requests and answers, as /openapi.json describes them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fpad_sdk.hosts.audit import MAX_DEVICE_LENGTH
from fpad_sdk.result import Decision, Hint, Reason
from fpad_sdk.scoring.touch import MAX_FRAMES


class ScoreOptions(BaseModel):
    # A client that sends `threshold` must learn that it has no effect.
    model_config = ConfigDict(extra="forbid")

    device: str | None = Field(
        None, min_length=1, max_length=MAX_DEVICE_LENGTH, description="The host's device, for the audit log."
    )
    finger: int | None = Field(None, ge=0, description="Picks one image, from 0, of a record that holds several.")


class Envelope(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"minProperties": 1, "maxProperties": 1})

    image: str = Field("", description="The capture's bytes in Base64, bare or as a data URL.")
    frames: list[str] = Field(
        default_factory=list,
        min_length=1,
        max_length=MAX_FRAMES,
        description="The frames of one touch, each as `image`.",
    )

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give exactly one of the two")
        return self


class Answer(BaseModel):
    decision: Decision
    is_live: bool = Field(description="Let a person in on this, and on nothing else.")
    score: float | None = Field(ge=0, le=1, description="Higher is more live. Null if nothing was scored.")
    reason: Reason | None = Field(description="Why there is no decision.")


class FingerAnswer(Answer):
    box: list[int] = Field(min_length=4, max_length=4, description="x, y, width and height in the capture's pixels.")


class ImageQuality(BaseModel):
    ground: int = Field(description="The grey level of the bare platen.")
    contrast: float = Field(description="The standard deviation of the print's grey levels.")
    sharpness: float = Field(description="Their mean spatial frequency, in radians a pixel at 500 dpi.")


class CaptureAnswer(Answer):
    sensor: str
    threshold: float
    model: str = Field(description="The SHA-256 of the model file.")
    time: datetime
    sdk_version: str
    hints: list[Hint]
    fingers: list[FingerAnswer]
    quality: ImageQuality | None
    failed: list[str] = Field(description="The names of the gates that the capture failed.")
    frame: int | None = Field(description="The index of a touch's frame that the matcher must use.")
    request_id: str = Field(description="Also in the audit record, and in the header X-Request-ID.")


class Reader(BaseModel):
    id: str
    name: str
    width: int | None = Field(description="A raw frame's, in pixels. Null if the reader declares none.")
    height: int | None
    dpi: float
    validated: bool = Field(description="Whether its measured error rates let it give decisions.")


class Readers(BaseModel):
    model: str = Field(description="The SHA-256 of the model file that the answering worker uses.")
    sensors: list[Reader]


class Error(BaseModel):
    is_live: Literal[False]
    error: str = Field(description="The cause and the cure.")
    request_id: str


class Health(BaseModel):
    status: Literal["ok"]
    model: str = Field(description="The SHA-256 of the model file that the answering worker uses.")


_STATUSES = {
    400: "The request is malformed.",
    401: "The token is missing or wrong.",
    403: "The request came from a web page, or named a foreign host.",
    404: "The reader is unknown.",
    408: "The request arrived too slowly.",
    413: "The body is past the limit.",
    415: "The body is a form, or is compressed.",
    422: "The capture can't be read.",
    431: "The headers are past the limit.",
    500: "The model, a plugin or the back end failed.",
    503: "The service is overloaded, or can't write its audit log.",
}

_READER = {"type": "string", "minLength": 1, "description": "The reader's id.", "examples": ["virtual"]}
SCORE_REQUEST = {
    "parameters": [
        {"name": "id", "in": "path", "required": True, "schema": _READER},
        *(
            # A query can't say null, so only the first of each option's types is listed.
            {"name": name, "in": "query", "description": option["description"], "schema": option["anyOf"][0]}
            for name, option in ScoreOptions.model_json_schema()["properties"].items()
        ),
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
            "application/json": {"schema": Envelope.model_json_schema()},
        },
    },
}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """An operation's `responses`, for these statuses or else for all."""
    return {status: {"model": Error, "description": _STATUSES[status]} for status in statuses or _STATUSES}
