"""The service's OpenAPI description, made from the tables that the routes go by."""

from importlib.metadata import version
from typing import Any

from bestframe_plugin.jobs.options import Option
from bestframe_plugin.serve import CODES
from bestframe_plugin.serve.parameters import ROUTES
from bestframe_plugin.serve.work import JSON, ZIP

_Schema = dict[str, Any]

_REFUSALS = {
    status: " ".join(f"`{code}`: {meaning}" for code, (own, meaning) in CODES.items() if own == status)
    for status, _ in CODES.values()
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
_MOMENT: _Schema = {"kind": _TEXT, "start": _NUMBER, "end": _NUMBER, "start_frame": _WHOLE, "end_frame": _WHOLE}
_FRAME |= {"reasons": _list(_TEXT), "name": _TEXT, "moment": _object(**_MOMENT) | {"nullable": True}}
_MARKER = _FRAME | {"colour": _TEXT, "duration": _WHOLE}
_MARKER |= {"moment": _object(**_MOMENT, start_timecode=_TEXT, end_timecode=_TEXT) | {"nullable": True}}
_STILL: _Schema = {"image": _DATA, "image_width": _WHOLE, "image_height": _WHOLE, "crop": _TEXT}
_STILL |= {"box": _list(_WHOLE), "focus": _list(_NUMBER), "person": _WHOLE}
_ANSWERS = {
    "pick": _object(**_VIDEO, picks=_list(_object(**_FRAME, **_STILL, alternates=_list(_object(**_FRAME, **_STILL))))),
    "markers": _object(
        **_VIDEO,
        name=_TEXT,
        file=_DATA,
        files=_list(_object(name=_TEXT, file=_DATA)) | {"description": "With per-person, in place of name and file."},
        format=_TEXT,
        timeline=_object(start=_TEXT, rate=_TEXT, drop_frame=_FLAG),
        markers=_list(_object(**_MARKER)),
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
    **dict.fromkeys(("preview", "sheet"), _object(**_VIDEO, name=_TEXT, file=_DATA, picks=_list(_object(**_FRAME)))),
}
_ANSWERS["bundle"] = _object(schema=_WHOLE, video=_TEXT, **_ANSWERS)


def description(has_token: bool) -> _Schema:
    error = {
        JSON: {"schema": _object(schema=_WHOLE, error=_TEXT, code=_TEXT | {"enum": list(CODES)}, request_id=_TEXT)}
    }
    return {
        "openapi": "3.0.3",
        "info": {"title": "bestframe", "version": version("bestframe-plugin")},
        "security": [{"token": []}] if has_token else [],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {str(status): {"description": why, "content": error} for status, why in _REFUSALS.items()},
        },
        "paths": {f"/v1/{command}": {"post": _operation(command)} for command in ROUTES}
        | {
            "/healthz": {"get": _about("health", "The service can work.", JSON) | {"security": []}},
            "/metrics": {"get": _about("metrics", "Metrics for Prometheus.", "text/plain")},
        },
    }


def _operation(command: str) -> _Schema:
    route = ROUTES[command]
    answers = {JSON: {"schema": _ANSWERS[command]}} | {kind: {"schema": _BINARY} for kind in (*route.file_types, ZIP)}
    uploads = {"application/octet-stream": _BINARY, "multipart/form-data": _object(video=_BINARY)}
    return {
        "operationId": command,
        "summary": route.summary,
        "parameters": list(map(_parameter, route.parameters.values())),
        "requestBody": {"content": {kind: {"schema": schema} for kind, schema in uploads.items()}},
        "responses": {"200": {"description": "In the type that Accept prefers.", "content": answers}}
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in _REFUSALS},
    }


def _parameter(option: Option) -> _Schema:
    schema = _plain(option.kind.json_type) | ({"enum": option.kind.choices} if option.kind.choices else {})
    schema = _list(schema) if option.kind.repeats else schema
    return {"name": option.name, "in": "query", "description": option.help, "schema": schema}


def _about(name: str, summary: str, media_type: str) -> _Schema:
    return {"operationId": name, "responses": {"200": {"description": summary, "content": {media_type: {}}}}}
