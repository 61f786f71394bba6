"""Writes the pages that are read off the settings: `make docs`."""

import json
import re
from pathlib import Path

from regbench.config.json_schema import OFF, config_schema
from regbench.config.keys import settings_at
from regbench.config.yaml_text import inline

SCHEMA = config_schema()
INTRODUCTION = """# Config reference

`make docs` writes this page from the settings. [Configs](config.md) explains how files, sweeps and
overrides combine. The value of a key in bold may stand for the whole map, as in `l2: 3`; so may
that of `data.source`, `model.kind`, and the first key of `split`, `select` and `schedule`.
"""
MODELS = ("Mlp", "Linear", "Cnn", "Resnet", "Custom")
SECTIONS = {
    "regularization": "Regularization",
    "augmentation": "Augmentations",
    "early_stopping": "EarlyStopping",
}


def pages():
    return {
        "regbench.schema.json": json.dumps(SCHEMA, indent=1) + "\n",
        "reference.md": "\n".join(_reference()),
    }


def _reference():
    yield from (INTRODUCTION, _table(_rows(SCHEMA["properties"], nested=False)))
    for heading in ("data", "training"):
        yield from (f"## {heading}\n", _table(_rows(_keys(SCHEMA["properties"][heading]))))
    yield "## model\n"
    for name in MODELS:
        keys = dict(_keys(SCHEMA["$defs"][name]))
        yield from (f"### kind: {keys.pop('kind')['const']}\n", _table(_rows(keys)))
    for heading, name in SECTIONS.items():
        keys = _keys(SCHEMA["$defs"][name])
        methods = {key: schema for key, schema in keys.items() if _keys(schema)}
        yield f"## {heading}\n"
        if options := {key: schema for key, schema in keys.items() if key not in methods}:
            yield _table(_rows(options))
        header = "Method", "Keys, with their defaults"
        yield _table((_method(heading, key, methods[key]) for key in sorted(methods)), header)


def _method(section, name, schema):
    keys = {key: own for key, own in _keys(schema).items() if key != "monitor"}
    marks = {settings_at((section, name))[0].main: "**"}
    written = (
        f"{marks.get(key, '')}`{key}`{marks.get(key, '')}: {_takes(own)}"
        + (f" ({_default(own)})" if _default(own) else "")
        for key, own in keys.items()
    )
    return f"[{name}](methods/{name}.md)", "<br>".join(written)


def _rows(keys, prefix="", nested=True):
    for key, schema in keys.items():
        inner = _keys(schema)
        takes, default = ("", "") if inner else (_takes(schema), _default(schema))
        yield f"`{prefix}{key}`", takes, default, schema.get("description", "")
        if nested:
            yield from _rows(inner, f"{prefix}{key}.")


def _table(rows, header=("Key", "Takes", "Default", "Meaning")):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _choices(schema):
    if "$ref" in schema:
        yield from _choices(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]])
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from _choices(choice)
    elif schema not in (OFF, {"type": "null"}):
        yield schema


def _keys(schema):
    return next((each["properties"] for each in _choices(schema) if "properties" in each), {})


def _default(schema):
    value = schema.get("default")
    return "" if value in (None, [], {}) else f"`{re.sub(r'[.]0$', '', inline(value))}`"


def _takes(schema):
    choices = sorted(_choices(schema), key=lambda choice: choice.get("type") == "array")
    return ", or ".join(map(_kind, choices))


def _kind(schema):
    if names := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        if names[0] == "val_loss":
            return "`val_` or `train_`, then a [metric](config.md#metrics)"
        return ", ".join(f"`{name}`" for name in names)
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if kind not in ("number", "integer"):
        return {"string": "text", "boolean": "`true`, `false`", "array": "a list"}.get(
            kind, "a map"
        )
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    if "exclusiveMinimum" in schema:
        del signs["minimum"]
    limits = [
        f" {sign} {schema[k]:,.12g}" for k, sign in signs.items() if schema.get(k, 2**32) < 2**32
    ]
    return ("a whole number" if kind == "integer" else "a number") + " and".join(limits)


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
