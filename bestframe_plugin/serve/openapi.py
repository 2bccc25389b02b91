"""The service's OpenAPI description, made from the tables that the routes go by."""

from importlib.metadata import version
from typing import Any

from bestframe_plugin.serve.parameters import PARAMETERS, Parameter
from bestframe_plugin.serve.routes import MEDIA_TYPES
from bestframe_plugin.serve.work import JSON, TEXT

_Schema = dict[str, Any]

_SUMMARIES = {
    "pick": "The best frames of a video, as stills.",
    "markers": "Markers on the best frames, for a video editor.",
    "sprites": "Sprite sheets for a seek bar, and their WebVTT file.",
}
_REFUSALS = {
    400: "A parameter or the form is wrong.",
    401: "The token is missing or wrong.",
    403: "The origin, host name, path or address is not allowed.",
    404: "There is no file at `path`.",
    406: "The answer cannot have an accepted type.",
    408: "The upload has stalled.",
    413: "The upload is too large.",
    415: "The upload is compressed.",
    422: "The video cannot be read, or an option does not fit it.",
    500: "The worker crashed or hung.",
    501: "The service lacks a package or model for this.",
    503: "The service is full. Wait for Retry-After.",
    504: "The work took too long.",
}


def _object(**properties: _Schema) -> _Schema:
    return {"type": "object", "properties": properties}


def _list(items: _Schema) -> _Schema:
    return {"type": "array", "items": items}


def _plain(kind: str) -> _Schema:
    return {"type": kind}


_TEXT, _WHOLE, _NUMBER, _FLAG = map(_plain, ("string", "integer", "number", "boolean"))
_BINARY = _TEXT | {"format": "binary"}
_DATA = _TEXT | {"description": "A data: address."}
_COMMON: _Schema = {"schema": _WHOLE, "video": _TEXT, "warnings": _list(_TEXT)}
_VIDEO = _COMMON | {"model": _TEXT, "rate": _TEXT, "frame_count": _WHOLE, "width": _WHOLE, "height": _WHOLE}
_VIDEO |= {"variable_rate": _FLAG, "start_timecode": _TEXT | {"nullable": True}}
_FRAME: _Schema = {"rank": _WHOLE, "frame": _WHOLE, "time": _NUMBER, "timecode": _TEXT, "score": _NUMBER}
_FRAME |= {"reasons": _list(_TEXT), "name": _TEXT}
_STILL: _Schema = {"image": _DATA, "image_width": _WHOLE, "image_height": _WHOLE, "crop": _TEXT}
_STILL |= {"box": _list(_WHOLE), "focus": _list(_NUMBER), "person": _WHOLE}
_ANSWERS = {
    "pick": _object(**_VIDEO, picks=_list(_object(**_FRAME, **_STILL))),
    "markers": _object(
        **_VIDEO,
        name=_TEXT,
        file=_DATA,
        format=_TEXT,
        timeline=_object(start=_TEXT, rate=_TEXT, drop_frame=_FLAG),
        markers=_list(_object(**_FRAME, colour=_TEXT)),
    ),
    "sprites": _object(
        **_COMMON,
        **dict.fromkeys(("tile_width", "tile_height", "columns", "rows"), _WHOLE),
        every_seconds=_NUMBER,
        frames=_list(_WHOLE | {"nullable": True}),
        name=_TEXT,
        file=_DATA,
        sheets=_list(_object(name=_TEXT, image=_DATA)),
    ),
}


def description(has_token: bool) -> _Schema:
    error = {JSON: {"schema": _object(schema=_WHOLE, error=_TEXT)}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "bestframe", "version": version("bestframe-plugin")},
        "security": [{"token": []}] if has_token else [],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {str(status): {"description": why, "content": error} for status, why in _REFUSALS.items()},
        },
        "paths": {f"/v1/{command}": {"post": _operation(command)} for command in MEDIA_TYPES}
        | {
            "/healthz": {"get": _about("health", "The service can work.", JSON) | {"security": []}},
            "/metrics": {"get": _about("metrics", "Metrics for Prometheus.", TEXT)},
        },
    }


def _operation(command: str) -> _Schema:
    answers = {kind: {"schema": _ANSWERS[command] if kind == JSON else _BINARY} for kind in MEDIA_TYPES[command]}
    uploads = {"application/octet-stream": _BINARY, "multipart/form-data": _object(video=_BINARY)}
    return {
        "operationId": command,
        "summary": _SUMMARIES[command],
        "parameters": [_parameter(*named) for named in PARAMETERS[command].items()],
        "requestBody": {"content": {kind: {"schema": schema} for kind, schema in uploads.items()}},
        "responses": {"200": {"description": "In the type that Accept prefers.", "content": answers}}
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in _REFUSALS},
    }


def _parameter(name: str, parameter: Parameter) -> _Schema:
    schema: _Schema = _list(_TEXT) if parameter.type == "array" else {"type": parameter.type}
    schema |= {"enum": parameter.choices} if parameter.choices else {}
    return {"name": name, "in": "query", "description": parameter.description, "schema": schema}


def _about(name: str, summary: str, media_type: str) -> _Schema:
    return {"operationId": name, "responses": {"200": {"description": summary, "content": {media_type: {}}}}}
